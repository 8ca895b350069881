# @package _global_
# Khan and Gilani's method: plain trio means, their channels, their network and their loss.
defaults:
  - override /synthesis: paper
  - override /render: paper
  - override /model: vgg

label: paper ${size.name}  # What compare calls the method.
training:
  loss: binary  # binary is cross-entropy of each class after the softmax; or cross_entropy.
  label_smoothing: 0  # For cross_entropy.
  calibrate: true  # Whether to fit the temperature of the probabilities on validation.
  keep: best  # Which weights become best.ckpt: the best on validation, or the last.
  weight_decay: 0.5
  warm_up: 0.05  # The share of the steps over which the learning rate rises.
  batch_size: ${size.paper.batch_size}
  epoch_steps: ${size.paper.epoch_steps}
  learning_rate: ${size.paper.learning_rate}
trainer:
  max_steps: ${size.paper.steps}

# @package _global_
# Widely mixed faces, as maps with sensor faults, for a small calibrated network.
defaults:
  - override /synthesis: wide
  - override /render: maps
  - override /model: compact

label: robust ${size.name}
training:  # conf/recipe/paper.yaml explains each setting.
  loss: cross_entropy
  label_smoothing: 0.1
  calibrate: true
  keep: last  # A few validation subjects cannot tell these epochs apart.
  weight_decay: 2.0
  warm_up: 0.05
  batch_size: ${size.robust.batch_size}
  epoch_steps: ${size.robust.epoch_steps}
  learning_rate: ${size.robust.learning_rate}
trainer:
  max_steps: ${size.robust.steps}

defaults:
  - common
  - data: demo
  - cross: none
  - split: ratio
  - synthesis: paper
  - render: paper
  - transforms: default
  - model: vgg
  - loss: default
  - optimizer: adamw
  - scheduler: cosine
  - trainer: default
  - callbacks: none
  - logger: wandb
  - _self_
  - size: quick
  - recipe: robust
  - optional tuning: ${model}
  - ablation: null
  - experiment: null
  - search: null

seed: 0
init: none  # Or builtin or a checkpoint, to fine-tune its model.
jobs: null  # Folds to train at once. If null, one for each core or GPU.
fold_reports: false  # Whether each fold gets a report of its own.
landmark_weights: null  # From train-landmarks; in place of the shipped landmark network.
training:
  init_rate: null  # With init, multiplies the learning rate. If null, it grows with the subjects.
  workers: null  # Loader processes. If null, none unless images are rendered for a GPU.
  compile: false  # Whether to use torch.compile.
  render_on_gpu: false  # Render images there, not in loader processes; needs the cuda extra.

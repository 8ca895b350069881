defaults:
  - common
  - data: demo
  - cross: none
  - split: ratio
  - synthesis: paper
  - render: paper
  - model: vgg
  - trainer: default
  - logger: wandb
  - _self_
  - size: quick
  - recipe: robust
  - ablation: null
  - experiment: null
  - search: null

seed: 0
landmark_weights: null  # From train-landmarks; in place of the shipped landmark network.
training:
  workers: null  # Loader processes. If null, none on a CPU and up to 12 for each GPU.
  compile: false  # Whether to use torch.compile.
  render_on_gpu: false  # Mix and render there, not in loader processes; needs the cuda extra.

defaults:
  - default

accelerator: gpu
benchmark: true

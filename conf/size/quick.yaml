# @package _global_
# A few minutes on 2 cores.
synthesis:
  vertices: 4000
render:
  size: 64
model:
  width: 0.125
  hidden: 256
training:
  batch_size: 32
  epoch_steps: 300
  learning_rate: 1e-3
trainer:
  max_steps: 3000

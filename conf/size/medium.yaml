# @package _global_
# About 20 minutes of training on 2 cores.
synthesis:
  vertices: 8000
render:
  size: 96
model:
  width: 0.25
  hidden: 512
training:
  batch_size: 32
  epoch_steps: 1000
  learning_rate: 5e-4
trainer:
  max_steps: 10000

# @package _global_
# The paper's scale, for a GPU: the groups' own defaults, and 1,280,000 faces.
training:
  batch_size: 64
  epoch_steps: 1000
  learning_rate: 1e-4
trainer:
  max_steps: 20000

# @package _global_
# Chosen by the model's name, after the recipe. A backbone costs far more a step than our networks.
training:
  batch_size: ${size.backbone.batch_size}
  learning_rate: ${size.backbone.learning_rate}
trainer:
  max_steps: ${size.backbone.steps}

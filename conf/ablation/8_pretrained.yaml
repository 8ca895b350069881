# @package _global_
defaults:
  - override /model: timm

label: The same with a pretrained ResNet-18
training:
  batch_size: 32
  learning_rate: 1e-3
  weight_decay: 0.05

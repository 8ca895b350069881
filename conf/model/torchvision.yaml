defaults:
  - timm

library: torchvision
name: resnet18
pretrained: false
stage: null

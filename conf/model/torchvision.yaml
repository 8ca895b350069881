defaults:
  - timm

library: torchvision
name: resnet18
pretrained: false
stage: null  # Its networks cannot be cut.

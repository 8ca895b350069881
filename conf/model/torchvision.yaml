defaults:
  - timm

kind: torchvision
name: resnet18
pretrained: false

# Needs the backbones extra.
_target_: fer3dnet.models.backbone.Backbone
library: timm
name: resnet18.a1_in1k
pretrained: true  # Downloads ImageNet weights, once. Nothing is sent but the model's name.
pixels: ${size.backbone_pixels}  # The input is resized to this many a side.
channels: all  # Or mixed, for a 1 x 1 convolution that mixes them down to three.

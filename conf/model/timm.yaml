# Needs the backbones extra. conf/tuning/timm.yaml sets how it is trained.
_target_: fer3dnet.models.backbone.Backbone
library: timm
name: resnet18.a1_in1k
pretrained: true  # Downloads the published weights, once. Nothing is sent but the model's name.
pixels: ${size.backbone_pixels}  # The input is resized to this many a side.
channels: all  # Or mixed, for a 1 x 1 convolution that mixes them down to three.
stage: 1  # The last stage or block that is used, from 0. null takes all, and the library's head.

# Needs the backbones extra.
kind: timm
name: resnet18.a1_in1k
pretrained: true  # Downloads ImageNet weights, once. Nothing is sent but the model's name.
pixels: ${size.backbone_pixels}  # The input is resized to this many a side.

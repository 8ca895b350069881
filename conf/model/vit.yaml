# A vision transformer. For DINOv2: model.name=vit_small_patch14_dinov2.lvd142m model.pixels=98
defaults:
  - timm

name: vit_tiny_patch16_224.augreg_in21k_ft_in1k
pixels: ${size.vit_pixels}
stage: 2

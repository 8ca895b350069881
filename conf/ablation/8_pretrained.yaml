# @package _global_
defaults:
  - override /model: vit

label: Robust, with a pretrained vision transformer

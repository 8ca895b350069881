# @package _global_
defaults:
  - timm

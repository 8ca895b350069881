defaults:
  - timm

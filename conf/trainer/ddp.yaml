defaults:
  - gpu

devices: auto
strategy: ddp

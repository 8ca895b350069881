defaults:
  - /data@_here_: bu3dfe

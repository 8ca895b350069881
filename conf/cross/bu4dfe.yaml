defaults:
  - /data@_here_: bu4dfe

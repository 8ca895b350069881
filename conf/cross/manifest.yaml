defaults:
  - /data@_here_: manifest

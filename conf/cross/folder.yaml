defaults:
  - /data@_here_: folder

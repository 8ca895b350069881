defaults:
  - /data@_here_: bosphorus

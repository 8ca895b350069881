# With neither data nor cross, the sets are those that the checkpoint was trained and tested with.
defaults:
  - common
  - data: none
  - cross: none
  - _self_

checkpoint: ???  # A .ckpt file or a run folder.

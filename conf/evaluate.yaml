# With neither data nor cross, the checkpoint is scored on the very scans that its own run was.
defaults:
  - common
  - data: none
  - cross: none
  - _self_

checkpoint: ???  # A .ckpt file, a run folder, or builtin.
eval:
  landmarks: null  # If null, as in the run when its own scans are scored, and else auto.

# What every command has.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

run_dir: ???  # If not given, a new folder under runs/.
cache_dir: null  # If null, the user's cache folder.
pool: {}  # More sets to join with data: +data@pool.NAME=bosphorus pool.NAME.root=DIR
trust: []  # Classes of your own that a checkpoint may run, such as [mine.Tiny].
eval:
  landmarks: auto  # auto, or dataset to let evaluated scans use their landmark files.
  references: null  # Whether they get their neutral scan. If null, when render.reference asks for it.

hydra:  # A folder other than . stands for run_dir.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
  job:
    name: fer3dnet
    chdir: false

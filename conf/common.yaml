# What every command has.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

run_dir: ???  # If not given, a new folder under runs/.
cache_dir: null  # If null, the user's cache folder.
pool: {}  # More sets to join with data: +data@pool.NAME=bosphorus pool.NAME.root=DIR
eval:
  landmarks: auto  # auto, or dataset to let evaluated scans use their landmark files.

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${run_dir}
    subdir: .
  job:
    name: fer3dnet
    chdir: false
  help:
    template: |
      Usage: fer3dnet ${hydra.job.config_name} [-m] GROUP=CHOICE... NAME=VALUE...

      Groups:
      $APP_CONFIG_GROUPS
      Settings:
      $CONFIG
      With -m, values separated by commas are swept. See docs/configuration.md.

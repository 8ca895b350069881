defaults:
  - train
  - _self_
  - override recipe: paper

output:
  format: png  # png for rendered images, or mesh for PLY files.
  shard_size: 2000  # Faces in each .tar file.

defaults:
  - train
  - _self_
  - override recipe: paper

output:
  format: null  # png, npy, or mesh for PLY files. If null, png for images and else npy.
  count: null  # How many faces. If null, all the trios, or as many as training would draw.
  shard_size: 2000  # Faces in each .tar file.

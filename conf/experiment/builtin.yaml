# @package _global_
# The built-in recogniser. Run it in a clone, which holds the third head model.
# docs/model_card.md gives its figures, and the commands that leave a head model out.
defaults:
  - override /data: population
  - override /logger: none

label: builtin
data:
  sources: [makehuman, gnm, benchmarks/heads/ict_facekit.npz]
split:
  train: 0.95
  val: 0.1
synthesis:  # With hundreds of people, their own ways of acting need little blending.
  own_acting: 0.7
  any_acting: 0.5
  regional: 0.1
  weakest_mm: 1.7
  strongest: 1.2
render:
  reference: neutral
  rescans: 0  # Each scan already has a sensor of its own.
  noise: 2.0
transforms:
  noise:
    smooth: 0  # Fine noise hides the detail in which head models differ, and spares their motion.
trainer:
  max_steps: 2100

# @package _global_
# The paper's printed counts: 832,000 trios of all 100 subjects, split 624,000 / 208,000.
defaults:
  - override /data: bu3dfe
  - override /split: synthetic
  - override /size: full
  - override /recipe: paper

training:
  epoch_steps: 9750  # As many faces as there are training trios.
trainer:
  max_steps: 29250

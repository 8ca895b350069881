kind: ratio
train: 0.6  # The share of subjects not tested on.
val: 0.15  # The share of those that validate, and are in no synthetic face.
seed: ${seed}

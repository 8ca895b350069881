# Splits trios, not people. The test figure shares its subjects with training, and is marked so.
kind: synthetic
train: 0.75  # The share of each group's trios.
seed: ${seed}

kind: folds
folds: 10
rounds: 1  # How often to repeat, with new folds.
subjects: null  # How many subjects to draw; if null, all.
redraw: false  # Whether each round draws its own subjects.
only: null  # If set, the one training to run, counted from 0.
val: 0.15
seed: ${seed}

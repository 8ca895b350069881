kind: file
path: ???  # JSON with the lists train, test and optionally val, like a run's split.json.
val: 0.15  # Used only if the file has no val.
seed: ${seed}

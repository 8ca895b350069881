# Protocol I of Li et al.: 60 subjects, one or two rounds of 10 folds.
defaults:
  - kfold

subjects: 60

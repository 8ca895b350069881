# @package _global_
# With -m and the optuna extra. Add a range with, say, 'model.dropout=interval(0,0.6)'.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    max_failure_rate: 1.0  # A trial that diverges does not end the search.
    sampler:
      seed: 0
    params:
      model.kernel_size: choice(3, 5, 7)
      training.learning_rate: tag(log, interval(0.00003, 0.004))

# For `wandb sweep`. Add your data, size and cache_dir to the command.
method: bayes
run_cap: 20
metric:
  name: val/balanced_accuracy
  goal: maximize
parameters:
  model.kernel_size:
    values: [3, 5, 7]
  training.learning_rate:
    distribution: log_uniform_values
    min: 0.00003
    max: 0.004
command:
  - fer3dnet
  - train
  - logger.mode=online
  - ${args_no_hyphens}

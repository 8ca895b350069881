# The best epoch's weights are kept, unless you give training.keep=last.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/balanced_accuracy
  mode: max
  patience: 3  # Epochs without a better score.
  min_delta: 0.0

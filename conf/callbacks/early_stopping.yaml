# Add training.keep=best to keep the best epoch's weights, and not the last's.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/balanced_accuracy
  mode: max
  patience: 3  # Epochs without a better score.
  min_delta: 0.0

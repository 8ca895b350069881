# The one that the recipe names.
_target_: fer3dnet.training.losses.named_loss
name: ${training.loss}
label_smoothing: ${training.label_smoothing}

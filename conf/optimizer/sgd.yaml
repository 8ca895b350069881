_target_: torch.optim.SGD
lr: ${training.learning_rate}
momentum: 0.9
weight_decay: 5e-4  # The recipes' is AdamW's, and would be far too strong here.

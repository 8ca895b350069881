_target_: mine.FocalLoss
gamma: 2.0

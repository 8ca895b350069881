_target_: fer3dnet.training.schedule.warm_up_cosine
warm_up: ${training.warm_up}

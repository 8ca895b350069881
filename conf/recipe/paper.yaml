# @package _global_
# Khan and Gilani's method: plain trio means, their channels, their network and their loss.
training:
  loss: binary  # binary is cross-entropy of each class after the softmax; or cross_entropy.
  weight_decay: 0.5
  warm_up: 0.05  # The share of the steps over which the learning rate rises.

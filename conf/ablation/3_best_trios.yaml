# @package _global_
defaults:
  - override /recipe: paper

label: Means of the most different trios (paper)

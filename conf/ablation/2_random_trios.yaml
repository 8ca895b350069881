# @package _global_
defaults:
  - override /recipe: paper

label: Means of random trios
synthesis:
  choice: random

# @package _global_
defaults:
  - override /synthesis: paper

label: And maps in the template's coordinates
render:
  rescans: 0
  noise: 0

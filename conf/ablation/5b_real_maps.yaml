# @package _global_
defaults:
  - override /synthesis: paper

label: The same maps, of real scans only
synthesis:
  choice: single
render:
  rescans: 0
  noise: 0

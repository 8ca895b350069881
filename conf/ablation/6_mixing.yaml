# @package _global_
label: And wide mixing in place of trios
render:
  rescans: 0
  noise: 0

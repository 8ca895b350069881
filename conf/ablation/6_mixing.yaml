# @package _global_
label: The same maps, with wide mixing in place of trios
render:
  rescans: 0
  noise: 0

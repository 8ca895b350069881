# @package _global_
label: Robust, with colour
render:
  texture: true

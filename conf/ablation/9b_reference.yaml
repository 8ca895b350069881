# @package _global_
# A neutral scan that is its person's only one is not scored, so this row may have fewer classes.
label: Robust, with a neutral reference
render:
  reference: neutral

# The paper's own surface fit. It is far slower than the z-buffer, and gives much the same images.
defaults:
  - paper

surface: gridfit
smoothness: 1.0

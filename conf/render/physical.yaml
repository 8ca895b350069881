# Angles without a seam, in ranges that no spike can stretch.
defaults:
  - paper

angles: seamless
scaling: fixed

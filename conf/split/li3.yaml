# Protocol III of Li et al.: 60 new subjects in every round. Theirs has split.rounds=100.
defaults:
  - li1

redraw: true

# Protocol II of Li et al.: the same 60 subjects in every round. Theirs has split.rounds=100.
defaults:
  - li1

# Other simulated people, on a rougher scanner.
defaults:
  - /data@_here_: demo

simulated_subjects: 30
scanner: field

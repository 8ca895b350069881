kind: bu4dfe
root: ???
frames: 3  # Of each sequence, those furthest from its first.
neutral: true

kind: bu4dfe
root: ???
frames: 3  # Of each sequence, those furthest from the subject's neutral frame.
neutral: true

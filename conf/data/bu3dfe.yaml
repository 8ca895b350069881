kind: bu3dfe
root: ???
levels: [2, 3]  # The intensities to use, of 1 to 4.
neutral: true  # false leaves six classes.

kind: bosphorus
root: ???
neutral: true
complete_subjects: false  # true keeps only the subjects who show all six emotions.

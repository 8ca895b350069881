kind: manifest
root: ???  # The CSV file.
levels: null  # If null, all.
neutral: true
complete_subjects: false

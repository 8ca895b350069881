kind: folder
root: ???  # Holds a folder for each emotion.
subject_pattern: null  # A regular expression that finds the subject in the path below that folder.
neutral: true
complete_subjects: false

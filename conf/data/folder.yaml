# bu3dfe.yaml explains the settings that all sets have.
_target_: fer3dnet.datasets.folder.Folder
root: ???  # Holds a folder for each class.
subject_pattern: null  # A regular expression that finds the subject in the path below that folder.
neutral: true
complete_subjects: false
only: null
simulated: false

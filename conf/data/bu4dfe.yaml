# bu3dfe.yaml explains the settings that all sets have.
_target_: fer3dnet.datasets.bu4dfe.BU4DFE
root: ???
frames: 3  # Of each sequence, those furthest from the subject's neutral frame.
neutral: true
complete_subjects: false
only: null
simulated: false

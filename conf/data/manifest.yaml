# bu3dfe.yaml explains the settings that all sets have.
_target_: fer3dnet.datasets.manifest.Manifest
root: ???  # The CSV file.
levels: null
neutral: true
complete_subjects: false
only: null
simulated: false

# bu3dfe.yaml explains the settings that all sets have.
_target_: fer3dnet.datasets.bosphorus.Bosphorus
root: ???
labels: emotions  # Or action_units, for a class of each label in those scans' names.
robustness: false  # true also scores the pose and occlusion scans, apart and by kind.
neutral: true
complete_subjects: false
only: null
simulated: false

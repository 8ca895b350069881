# Simulated people, who need no files.
_target_: fer3dnet.datasets.demo.Demo
simulated_subjects: 180
scanner: studio
levels: [4]
neutral: true
complete_subjects: false
only: null

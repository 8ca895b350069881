_target_: fer3dnet.datasets.bu3dfe.BU3DFE
root: ???
levels: [2, 3]  # The intensities to use, of 1 to 4. null takes all.
neutral: true  # Whether neutral is a class.
complete_subjects: false  # true keeps only the subjects who show every expression.
only: null  # The classes to use, such as [neutral, happiness]. null takes all.
simulated: false  # true has every result say that the scans are simulated.

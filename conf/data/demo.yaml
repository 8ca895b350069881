# Simulated from the embedded head model, in BU-3DFE's layout, into the cache.
kind: bu3dfe
simulated_subjects: 80
levels: [2, 3]
neutral: true

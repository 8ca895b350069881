# Simulated from the embedded head model, in BU-3DFE's layout, into the cache.
kind: bu3dfe
simulated_subjects: 100
levels: [3, 4]
neutral: true

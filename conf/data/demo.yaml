# Simulated from the embedded head model, in BU-3DFE's layout, into the cache.
kind: bu3dfe
simulated_subjects: 180
levels: [4]
neutral: true

_target_: fer3dnet.synthesis.trio_means.TrioMeans
vertices: ${size.vertices}  # P, the template's size.
choice: different  # By bending energy; or random; or single, for the real faces unmixed.
energy: sparse  # sparse, or dense for the exact solve.
neighbours: 64  # For sparse.
rims: keep  # drop leaves the mouth, the eyes and their rims out of the energy.
share: 0.3958  # Of each group's trios, the most different are kept: 64,000 of 161,700.
cap: 64000  # The most trios of one group.

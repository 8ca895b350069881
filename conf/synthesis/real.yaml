# The training faces themselves, unmixed.
_target_: fer3dnet.synthesis.real.RealFaces
vertices: ${size.vertices}  # P, the template's size.

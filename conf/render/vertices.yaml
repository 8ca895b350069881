# The template's vertices on the face, for model=mlp. maps.yaml explains each setting.
_target_: fer3dnet.encoders.vertices.Vertices
reference: none
vertices: ${oc.select:synthesis.vertices,${size.vertices}}
rescans: ${size.rescans}
noise: 0.25

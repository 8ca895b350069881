_target_: fer3dnet.encoders.frontal.FrontalImages
size: ${size.frontal_pixels}  # Pixels a side.
field_mm: 168
angles: polar  # polar is |atan2(ny, nx)| and asin(nz); seamless is atan2(nx, nz) and asin(ny).
scaling: minmax  # minmax stretches each image; fixed keeps physical ranges.
radius_mm: 100  # Surface farther from the nose tip counts as a hole.
depth_mm: 60  # Surface farther behind the nose tip is flattened to this depth.
mask_mm: [60, 76, 82]  # The oval shown: to each side, up and down. null shows all.
surface: zbuffer
reference: none
vertices: ${oc.select:synthesis.vertices,${size.vertices}}

# Seven channels in the template's own coordinates, so that a pixel is the same skin on everyone.
_target_: fer3dnet.encoders.maps.TemplateMaps
size: ${size.map_pixels}  # Rows.
symmetric: null  # Whether to keep only the mean of both halves. If null, unless classes differ by side.
texture: false  # true adds maps of colour.
reference: none  # neutral adds the difference from the person's neutral scan.
vertices: ${oc.select:synthesis.vertices,${size.vertices}}
# For the default transforms:
rescans: ${size.rescans}  # How often each training scan is registered again with sensor faults.
noise: 0.25  # Added in training, in units of each channel's standard deviation.

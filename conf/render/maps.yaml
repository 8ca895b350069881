# Seven channels in the template's own coordinates, so that a pixel is the same skin on everyone.
kind: maps
size: ${size.map_pixels}  # Rows. The maps hold half a face, and so half as many columns.
rescans: ${size.rescans}  # How often each training scan is registered again with sensor faults.
noise: 0.25  # Added in training, in units of each channel's spread.

# In this order. Rendered images have no rescans, noise or colour, and so get none of them.
sensor:
  _target_: fer3dnet.transforms.sensor.SensorFaults
  rescans: ${oc.select:render.rescans,0}
noise:
  _target_: fer3dnet.transforms.noise.Noise
  std: ${oc.select:render.noise,0}
lighting:
  _target_: fer3dnet.transforms.lighting.Lighting

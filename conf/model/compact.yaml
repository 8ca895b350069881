# A linear member and a convolutional one, which vote. vgg.yaml explains each setting.
_target_: fer3dnet.models.compact.Compact
kernel_size: 3
large_layers: 1
width: ${size.compact.width}
hidden: ${size.compact.hidden}
batch_norm: true
dropout: 0.0

_target_: fer3dnet.models.vgg.VGG
kernel_size: 7  # Of the first large_layers convolutions; the rest are 3 x 3.
large_layers: 2
width: ${size.vgg.width}  # Multiplies the channels of every convolution.
hidden: ${size.vgg.hidden}  # Units in each of the head's two hidden layers.
batch_norm: false
dropout: 0.5

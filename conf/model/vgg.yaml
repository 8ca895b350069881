kernel_size: 7  # Of the first large_layers convolutions; the rest are 3 x 3.
large_layers: 2
width: 1.0  # Multiplies the channels of every convolution.
hidden: 1024  # Units in each of the head's two hidden layers.
batch_norm: false
dropout: 0.5

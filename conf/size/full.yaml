# The paper's scale, for a GPU.
name: full
vertices: 15000
frontal_pixels: 224
map_pixels: 96
rescans: 4
backbone_pixels: 224
vit_pixels: 224
vgg: {width: 1.0, hidden: 1024}
compact: {width: 1.0, hidden: 256}
paper: {steps: 20000, epoch_steps: 1000, batch_size: 64, learning_rate: 1e-4}
robust: {steps: 5000, epoch_steps: 1000, batch_size: 256, learning_rate: 1e-3}
backbone: {steps: 5000, batch_size: 128, learning_rate: 3e-4}

# A few minutes on 2 cores. The other groups take their values from this table.
name: quick
vertices: 4000
frontal_pixels: 64
map_pixels: 48
rescans: 1
backbone_pixels: 64
vit_pixels: 96
vgg: {width: 0.125, hidden: 256}
compact: {width: 0.125, hidden: 128}
paper: {steps: 3000, epoch_steps: 300, batch_size: 32, learning_rate: 1e-3}
robust: {steps: 1200, epoch_steps: 300, batch_size: 64, learning_rate: 2e-3}
backbone: {steps: 900, batch_size: 32, learning_rate: 5e-4}

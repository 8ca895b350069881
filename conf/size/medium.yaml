# For a CPU: the paper's recipe trains for about 20 minutes on 2 cores.
name: medium
vertices: 8000
frontal_pixels: 96
map_pixels: 48
rescans: 3
backbone_pixels: 96
vit_pixels: 96
vgg: {width: 0.25, hidden: 512}
compact: {width: 0.25, hidden: 128}
paper: {steps: 10000, epoch_steps: 1000, batch_size: 32, learning_rate: 5e-4}
robust: {steps: 3000, epoch_steps: 500, batch_size: 64, learning_rate: 2e-3}
backbone: {steps: 1500, batch_size: 32, learning_rate: 5e-4}

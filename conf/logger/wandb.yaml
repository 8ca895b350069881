_target_: fer3dnet.training.tracking.WeightsAndBiases
mode: offline  # online sends the settings, curves and scores to Weights & Biases.
project: fer3dnet
entity: null
group: null
images: false  # true also logs trios.png, which shows the faces of real people.

# Weighs every value directly, so it takes an input of any shape, such as render=vertices.
_target_: fer3dnet.models.mlp.MLP
hidden: ${size.compact.hidden}
batch_norm: true
dropout: 0.0

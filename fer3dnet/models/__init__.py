"""Networks. Each is built from `input_shape` and `num_classes`, and maps inputs to logits."""

from fer3dnet.models.backbone import Backbone
from fer3dnet.models.compact import Compact
from fer3dnet.models.mlp import MLP
from fer3dnet.models.vgg import VGG

__all__ = ["MLP", "VGG", "Backbone", "Compact"]

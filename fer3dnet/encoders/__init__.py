"""Ways to turn a registered face into values that can be mixed, and those into a model's input."""

from fer3dnet.encoders.encoder import Encoder
from fer3dnet.encoders.frontal import FrontalImages
from fer3dnet.encoders.maps import TemplateMaps
from fer3dnet.encoders.vertices import Vertices

__all__ = ["Encoder", "FrontalImages", "TemplateMaps", "Vertices"]

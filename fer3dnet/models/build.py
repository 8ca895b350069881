"""From settings to a network."""

from typing import Annotated, TypeAlias

from pydantic import Field

from fer3dnet.models.backbone import Backbone, BackboneSettings
from fer3dnet.models.compact import Compact, CompactSettings
from fer3dnet.models.network import Network, Shape
from fer3dnet.models.vgg import Vgg, VggSettings

ModelSettings: TypeAlias = Annotated[
    VggSettings | CompactSettings | BackboneSettings, Field(discriminator="kind")
]


def build_network(
    settings: ModelSettings, shape: Shape, classes: int, download: bool = False
) -> Network:
    """Build a network for inputs of one shape. Only with `download` may it fetch weights."""
    match settings:
        case VggSettings():
            return Vgg(settings, shape, classes)
        case CompactSettings():
            return Compact(settings, shape, classes)
        case BackboneSettings():
            return Backbone(settings, shape, classes, download)

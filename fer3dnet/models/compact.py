"""A small network for faces in correspondence, made of two that vote."""

from typing import Literal

from torch import Tensor, nn

from fer3dnet.models.network import Network, Shape
from fer3dnet.models.vgg import LayerSettings, convolution

# The channels at full width and the stride of each convolution.
LAYERS = ((96, 1), (192, 2), (192, 1), (384, 2))
FEATURES = 32
MOST_CELLS = (12, 12)


class CompactSettings(LayerSettings):
    """conf/model/compact.yaml explains each setting."""

    kind: Literal["compact"] = "compact"


class Compact(Network):
    """One member weighs every pixel directly, and the other looks through convolutions.

    Where pixels correspond, the first needs few people to learn from. The second can find
    wrinkles that lie in different places on each of them.
    """

    def __init__(self, settings: CompactSettings, shape: Shape, classes: int) -> None:
        super().__init__(shape)
        channels, rows, cols = shape
        self.direct = _head(channels * rows * cols, settings, classes)
        self.convolved = nn.Sequential()
        for depth, (full_width, stride) in enumerate(LAYERS):
            layers, channels = convolution(settings, depth, channels, full_width, stride)
            self.convolved.extend(layers)
            rows, cols = -(-rows // stride), -(-cols // stride)
        pool = -(-rows // MOST_CELLS[0])
        self.convolved.append(nn.AvgPool2d(pool) if pool > 1 else nn.Identity())
        self.convolved.append(_head(channels * (rows // pool) * (cols // pool), settings, classes))

    def members(self, centred: Tensor) -> list[Tensor]:
        """Return the logits of both members."""
        return [self.direct(centred.permute(0, 2, 3, 1)), self.convolved(centred)]


def _head(values: int, settings: CompactSettings, classes: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(values, FEATURES, bias=not settings.batch_norm),
        nn.BatchNorm1d(FEATURES) if settings.batch_norm else nn.Identity(),
        nn.Linear(FEATURES, settings.hidden),
        nn.GELU(),
        nn.Dropout(settings.dropout),
        nn.Linear(settings.hidden, settings.hidden),
        nn.GELU(),
        nn.Linear(settings.hidden, classes),
    )

"""A small network for inputs of any shape, such as vertices."""

import math

from pydantic import PositiveInt
from torch import Tensor, nn

from fer3dnet.core.parts import part
from fer3dnet.models.layers import Dropout, bottleneck_head


@part
class MLP(nn.Module):
    """Weighs every value directly, which needs no neighbourhoods once faces correspond."""

    input_shape: tuple[int, ...]
    num_classes: int
    hidden: PositiveInt = 128
    batch_norm: bool = True
    dropout: Dropout = 0.0

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        self.layers = bottleneck_head(
            math.prod(self.input_shape),
            self.hidden,
            self.num_classes,
            self.batch_norm,
            self.dropout,
        )

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the (B, classes) logits."""
        return self.layers(inputs)

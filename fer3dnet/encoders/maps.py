"""Maps in the template's own coordinates, where a pixel is the same skin on everyone."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.faces import Layout
from fer3dnet.core.mesh import grid_triangles
from fer3dnet.core.parts import part
from fer3dnet.encoders.encoder import Encoder, Sampling
from fer3dnet.encoders.mapper import COLOUR, GEOMETRY, Mapper, mirrored
from fer3dnet.encoders.sides import Sidedness, sidedness

# About the width of a brow or a lip, so that each may take after other people.
REGION_MM = 12
# Emotions stay below 0.05, and a one-sided smile is 0.27 from rest. Above a half, one class moves
# what the other moves on the other side.
SOME_SIDEDNESS, MOST_SIDEDNESS = 0.15, 0.6
_COARSE_ROWS = 24  # Enough to see an eyelid move.


@part
class TemplateMaps(Encoder):
    """Seven maps of shape: shifts from the mean face, the normal, curvature and stretch.

    Attributes:
        size: The number of rows.
        symmetric: Whether to keep only the mean of the face and its mirror image, in half as
            many columns. That halves the work, but cannot tell left from right. By default it
            is true unless the training faces show that some classes differ by side.
        texture: Whether to add maps of red, green and blue. They are 0 for a scan without colour.
    """

    size: int = Field(default=48, ge=16, le=256, multiple_of=2)
    symmetric: bool | None = None
    texture: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The channels, rows and columns."""
        return len(self._channels), self.size, self.size // (1 + self._halved)

    @cached_property
    def layout(self) -> Layout:
        """Slopes and curvature are the detail; shifts come from the fit, and so are smooth."""
        shapes = len(GEOMETRY)
        colour = slice(shapes, len(self._channels)) if self.texture else slice(0)
        return Layout(self._mapper.places, self._mapper.shown, REGION_MM, slice(3, shapes), colour)

    def suited_to(self, sample: Sampling) -> Self:
        """Keep both halves of the face for classes that differ by side."""
        is_sided = self.symmetric is None and self._sidedness(sample).share > SOME_SIDEDNESS
        return replace(self, symmetric=False) if is_sided else self

    def check_suited(self, sample: Sampling) -> None:
        """Refuse classes that differ mostly by side, if only the mean of both is kept."""
        if self._halved and (found := self._sidedness(sample)).share > MOST_SIDEDNESS:
            raise InputError(
                f"{' and '.join(found.classes)} differ by side, and the network of init sees only "
                "the mean of both sides. Leave out init, or start from a network that was "
                "trained with render.symmetric=false"
            )

    def fields(self, face: Surface) -> Floats:
        """Draw the maps."""
        return self._mapper(face)

    def preview(self, encoded: Floats) -> dict[str, Floats]:
        """Unfold each map into a whole face."""
        ranges = np.reshape(list(self._channels.values()), (-1, 1, 1))
        greys = (0.5 + self._whole(encoded) / ranges / 2).clip(0, 1)
        return dict(zip(self._channels, greys, strict=True))

    def heat_map(self, saliency: Floats) -> Floats:
        """Unfold it too."""
        return np.c_[saliency[:, ::-1], saliency] if self._halved else saliency

    def mesh(self, values: Floats) -> tuple[Floats, Indices]:
        """Return a vertex for each pixel, moved from the mean face by the first three maps."""
        points = self._whole(values[:3] + self._mapper.mean_face)[:, ::-1]
        shown = self.heat_map(self._mapper.shown.astype(np.float32))[::-1] > 0
        return np.ascontiguousarray(points[:, shown].T), grid_triangles(shown).astype(np.int32)

    def _sidedness(self, sample: Sampling) -> Sidedness:
        coarse = TemplateMaps(_COARSE_ROWS, False, self.texture, vertices=self.vertices)
        return sidedness(sample(coarse))

    def _whole(self, maps: Floats) -> Floats:
        return np.concatenate([mirrored(maps), maps], axis=2) if self._halved else maps

    @property
    def _halved(self) -> bool:
        return self.symmetric is not False

    @property
    def _channels(self) -> dict[str, float]:
        return GEOMETRY | (COLOUR if self.texture else {})

    @cached_property
    def _mapper(self) -> Mapper:
        return Mapper(self.template, self.size, self._halved, self.texture)

"""Gaussian noise, both fine and smooth."""

import math

import numpy as np
from pydantic import NonNegativeFloat

from fer3dnet.core.blending import FIELDS, smooth_fields
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.core.parts import part

_SMOOTH_MM = 25  # A cheek or a brow.
_USUAL_PLACES = 48 * 24  # Finer grids get stronger noise, which then averages out to the same.
_STORED = 2**18  # Stretches of stored noise are far quicker than new draws, and fit in the cache.


@part
class Noise:
    """Keeps a model from leaning on directions in which the training people happen not to vary.

    Attributes:
        std: Of the fine noise, against each channel's over the training faces. For a linear
            model, that noise is ridge regression.
        smooth: The standard deviation of the smooth noise, against the fine noise's.
    """

    std: NonNegativeFloat = 0.25
    smooth: NonNegativeFloat = 1.2

    def fit(self, faces: TrainingFaces) -> None:
        """Measure the channels."""
        channels, *grid = shape = faces.values.shape[1:]
        variance = (faces.values.var(0, correction=0) * faces.shown).reshape(channels, -1).sum(1)
        stds = (variance / faces.shown.sum()).sqrt().view(-1, *[1] * len(grid))
        self._scale = self.std * stds * faces.shown
        fine = np.random.default_rng(0).standard_normal(_STORED + math.prod(shape), np.float32)
        self._fine = faces.tensor(fine * max(math.prod(grid) / _USUAL_PLACES, 0.1) ** 0.5)
        self._smooth = self.smooth * smooth_fields(faces, _SMOOTH_MM, 1)

    def __call__(self, batch: Batch) -> Batch:
        """Add the noise."""
        if self.std:
            values, random = batch["input"], batch["random"]
            stretches = self._fine.unfold(0, self._scale.numel(), 1)
            fine = stretches.index_select(0, random.integers(_STORED))
            smooth = self._smooth.index_select(0, random.integers(FIELDS, values.shape[1]).ravel())
            values.addcmul_(fine.view_as(values).add_(smooth.view_as(values)), self._scale)
        return batch

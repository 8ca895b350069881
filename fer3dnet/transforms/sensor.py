"""What other sensors, and registration's errors on their scans, would do to a face."""

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from scipy.ndimage import gaussian_filter1d

from fer3dnet.core.blending import Blender
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.core.parts import part

# Few terms keep the faults of single scans recognisable, and about a third of them is local.
_TERMS, _REGIONAL = 2, 0.35
_BLUR_ROWS = 1 / 48  # Of the face's height: 3 mm, like a depth camera's smoothing.
_LEAST_BLUR = 0.3


@part
class SensorFaults:
    """Adds a random blend of the differences between training scans and simulated rescans of them.

    Attributes:
        rescans: How often each training scan is scanned and registered again. 0 turns this off.
        std: Of the blend, against that of the differences. Every face gets some of every fault,
            so at full strength they would drown a clean scan's detail.
        blurred: The share of faces whose own detail is weakened, which differences taken from
            other faces cannot do.
    """

    rescans: int = Field(default=1, ge=0, le=20)
    std: NonNegativeFloat = 0.7
    blurred: float = Field(default=0.35, ge=0, le=1)

    def fit(self, faces: TrainingFaces) -> None:
        """Rescan the faces."""
        if not self.rescans:
            return
        takes = (
            faces.scans.rescanned(take).to(faces.values.device) for take in range(self.rescans)
        )
        faults = torch.cat([take - faces.values for take in takes])
        faults[:, faces.layout.colour] = 0  # A simulated sensor sees none.
        self._faults, self._blender = faults, Blender(faces, _REGIONAL, _TERMS)
        self._detail, self._shown = faces.layout.detail, faces.shown
        grid = [*faces.values.shape[2:]] if self._detail.stop else []
        self._blurs = [
            faces.tensor(gaussian_filter1d(np.eye(side), _BLUR_ROWS * grid[0], 0, truncate=2))
            for side in grid
        ]

    def __call__(self, batch: Batch) -> Batch:
        """Blur some faces, and add faults to all."""
        if not self.rescans:
            return batch
        values, random = batch["input"], batch["random"]
        if self._blurs:
            (down, across), rows = self._blurs, random.rows(self.blurred)
            detail, amounts = values[rows, self._detail], random.uniform(1, 1, 1, low=_LEAST_BLUR)
            smooth = (down @ detail @ across.T).mul_(self._shown)
            values[rows, self._detail] = detail.lerp_(smooth, amounts[rows])
        rows, weights = self._blender.draw(len(self._faults), random)
        values += self._blender.summed(self._faults, [(rows, self.std * weights)], random)
        return batch

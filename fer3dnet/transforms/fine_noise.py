"""Gaussian noise without a smooth part."""

from fer3dnet.core.faces import TrainingFaces
from fer3dnet.core.parts import part
from fer3dnet.transforms.noise import Noise


@part
class FineNoise(Noise):
    """Adds only the noise that differs from place to place.

    For a linear model, that is ridge regression. It hides the fine detail in which head models
    differ, and can be strong, since it spares the broad motion that they share.
    """

    def fit(self, faces: TrainingFaces) -> None:
        """Measure the channels."""
        super().fit(faces)
        self._smooth.zero_()

"""Other lights and skin tones, for encoders that hold colour."""

from pydantic import Field, NonNegativeFloat

from fer3dnet.core.blending import FIELDS, smooth_fields
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.core.parts import part

_SHADING_MM = 50  # Light falls off over about half a face.


@part
class Lighting:
    """Multiplies colour by exp(brightness a + tint b + shading f). Without colour it does nothing.

    Here a is standard normal, b is so for each of red, green and blue, and f is a smooth field.

    Attributes:
        brightness: The default spans the lightest and darkest skin at two standard deviations.
        tint: The default is a white balance's usual error.
        shading: The default is that of a lamp to one side or above.
        absent: The share of faces that lose their colour, so that a scan without any can be
            judged by its shape.
    """

    brightness: NonNegativeFloat = 0.3
    tint: NonNegativeFloat = 0.06
    shading: NonNegativeFloat = 0.15
    absent: float = Field(default=0.3, ge=0, le=1)

    def fit(self, faces: TrainingFaces) -> None:
        """Note where the colour is."""
        self._colour, self._shown = faces.layout.colour, faces.shown
        self._fields = smooth_fields(faces, _SHADING_MM, 2)

    def __call__(self, batch: Batch) -> Batch:
        """Light each face."""
        colour, random = batch["input"][:, self._colour], batch["random"]
        if colour.numel():
            ones = [1] * self._shown.ndim
            light = self.brightness * random.normal(1, *ones) + self.tint * random.normal(3, *ones)
            light = light + self.shading * self._fields[random.integers(FIELDS, 1)]
            kept = (random.uniform(1, *ones) >= self.absent) * self._shown
            colour.add_(0.5).mul_(light.exp_()).clamp_(0, 1).sub_(0.5).mul_(kept)
        return batch

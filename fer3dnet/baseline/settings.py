"""The settings of the baseline."""

from typing import Literal

from pydantic import Field, field_validator

from fer3dnet.baseline.fusion import TITLES, Descriptor, needs_texture
from fer3dnet.core.settings import Location, Settings


class MethodSettings(Settings):
    """conf/baseline.yaml explains each setting."""

    descriptors: tuple[Descriptor, ...] = Field(min_length=1)
    fusion: Literal["early", "late"]
    landmarks: Literal["iparclr", "geometric"]
    tuning: Literal["outside", "each_fold"]
    tuning_folds: int = Field(ge=2)
    network: Location | None

    @property
    def uses_texture(self) -> bool:
        """Whether the landmarks or any descriptor come from the photograph."""
        return self.landmarks == "iparclr" or needs_texture(self.descriptors)

    @field_validator("descriptors")
    @classmethod
    def _in_order(cls, names: tuple[Descriptor, ...]) -> tuple[Descriptor, ...]:
        return tuple(name for name in TITLES if name in names)

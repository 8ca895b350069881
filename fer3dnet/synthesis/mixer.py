"""The interfaces of a mixer."""

from typing import Any, Protocol, Self, runtime_checkable

from fer3dnet.core.arrays import Indices
from fer3dnet.core.faces import Batch, TrainingFaces


class Mixer(Protocol):
    """Any object with these two methods is a mixer."""

    def fit(self, faces: TrainingFaces) -> None:
        """Learn from the training subjects' faces."""

    def __call__(self, batch: Batch) -> Batch:
        """Add a new `input` of each `label`, and perhaps its `sources`. Others may change it."""


@runtime_checkable
class FiniteMixer(Mixer, Protocol):
    """A mixer with a fixed list of faces, which can be exported whole or divided.

    Attributes:
        labels: (T,) the class of each face in the list.
    """

    labels: Indices

    def listed(self, batch: Batch) -> Batch:
        """Set the `input`, `label` and `sources` of the faces numbered `batch["random"].index`."""

    def facts(self, number: int) -> dict[str, Any]:
        """Return what a manifest says of a face, beside its class and sources."""

    def divided(self, share: float, seed: int) -> tuple[Self, Self]:
        """Deal `share` of the faces at random to one mixer, and the rest to another."""

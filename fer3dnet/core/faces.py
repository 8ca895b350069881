"""What encoders, mixers and transforms hand one another.

A face's fields are values that can be mixed linearly, of shape (channels, *grid): the grid is
(rows, cols) for maps, and (P,) for the vertices of a mesh.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NotRequired, Protocol, TypedDict

import numpy as np
import torch
from torch import Tensor

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.cache import Cache
from fer3dnet.core.draws import Draws


class Batch(TypedDict):
    """Synthetic faces in the making.

    Attributes:
        label: (B,) the class that each face is to show.
        random: Their random numbers.
        input: (B, channels, *grid) their fields, which the mixer adds.
        sources: (B, k) the training faces that each was mixed from, if the mixer says.
    """

    label: Tensor
    random: Draws
    input: NotRequired[Tensor]
    sources: NotRequired[Tensor]


@dataclass(frozen=True, eq=False)
class Layout:
    """What an encoder's fields mean, as far as mixers and transforms need to know.

    Attributes:
        places: (*grid, 2) mm, the x and y of each value on the mean face; None if they have none.
        shown: (*grid,) where there is skin. The other values stay 0. None means everywhere.
        region_mm: The distance over which mixing weights may change without harm.
        detail: The channels of a (rows, cols) grid that a coarse sensor would blur.
        colour: The channels that hold red, green and blue, less one half.
        is_rendered: Whether the fields are still to be drawn, so that noise on them would
            roughen the picture far more than a sensor does.
    """

    places: Floats | None = None
    shown: Mask | None = None
    region_mm: float = np.inf
    detail: slice = field(default_factory=lambda: slice(0))
    colour: slice = field(default_factory=lambda: slice(0))
    is_rendered: bool = False


class Scans(Protocol):
    """The scans behind some training faces, in their order."""

    @property
    def cache(self) -> Cache:
        """Where slow results are kept."""

    def meshes(self) -> tuple[Floats, Mask]:
        """Return the (N, P, 3) template on each in mm, and its (P,) lip and eyelid vertices."""

    def rescanned(self, take: int) -> Tensor:
        """Return their (N, channels, *grid) fields, had a simulated sensor caught them again."""


@dataclass(frozen=True, eq=False)
class TrainingFaces:
    """The real faces that mixers and transforms are fitted to. No one else's are among them.

    Attributes:
        values: (N, channels, *grid) their fields, on the device that mixes them.
        labels: (N,) the index of each one's class.
        subjects: Who each shows.
        levels: The intensity of each, or None.
        names: The file of each, below the folder that they all share.
        classes: The name of each class.
        scans: For what the fields do not hold. It serves only while fitting.
    """

    values: Tensor
    labels: Indices
    subjects: tuple[str, ...]
    levels: tuple[int | None, ...]
    names: tuple[str, ...]
    classes: tuple[str, ...]
    layout: Layout
    scans: Scans

    def choose(self, labels: Tensor, random: Draws) -> Tensor:
        """Return the (B,) numbers of random faces of the (B,) classes."""
        order, starts, counts = self._by_class
        return order[starts[labels] + random.integers(2**31) % counts[labels]]

    def tensor(self, values: Any) -> Tensor:
        """Put an array on the faces' device, as float32 unless it holds whole numbers."""
        values = np.asarray(values)
        values = values if values.dtype.kind in "iu" else values.astype(np.float32)
        return torch.from_numpy(values).to(self.values.device)

    @cached_property
    def shown(self) -> Tensor:
        """The (*grid,) weights that are 1 on the skin and 0 beside it."""
        shown = self.layout.shown
        return self.tensor(np.ones(self.values.shape[2:]) if shown is None else shown)

    @cached_property
    def _by_class(self) -> tuple[Tensor, Tensor, Tensor]:
        counts, order = np.bincount(self.labels), np.argsort(self.labels, kind="stable")
        return self.tensor(order), self.tensor(counts.cumsum() - counts), self.tensor(counts)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the scans out of what loader processes are sent."""
        return vars(self) | {"scans": None}

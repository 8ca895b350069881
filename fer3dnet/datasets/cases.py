"""Labelled faces on which a network is scored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fer3dnet.align.maps import Mapper
from fer3dnet.align.surface import Surface, render_surfaces
from fer3dnet.align.views import View
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.mapped import surface_maps
from fer3dnet.datasets.records import Index, Record
from fer3dnet.render.renderer import Renderer
from fer3dnet.synthesis.synthetic import SyntheticSet

Images = Callable[[Indices], Floats]


@dataclass(frozen=True, eq=False)
class Cases:
    """Real scans, or synthetic faces.

    Attributes:
        names: The file, or the trio, of each.
        subjects: Who each shows; None if that is unknown or is several people.
        labels: (n,) index of each true class.
        levels: The intensity of each, or None.
        simulated: Whether the scans come from a simulator.
        shares_subjects: Whether these people are also in the training faces.
        skipped: How many scans were left out on purpose, by reason.
        failures: The scans that could not be used.
    """

    names: Sequence[str]
    subjects: Sequence[str | None]
    labels: Indices
    levels: Sequence[int | None]
    simulated: bool
    shares_subjects: bool = False
    skipped: Counter[str] = field(default_factory=Counter)
    failures: Sequence[InputError] = ()

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageCases(Cases):
    """Cases for a network. `images` draws those with the given numbers."""

    images: Images


def labelled_cases(
    index: Index, records: Sequence[Record], failures: Sequence[InputError], classes: Sequence[str]
) -> Cases:
    """Return those records of an index that could be used."""
    return Cases(
        [str(record.path) for record in records],
        [record.subject for record in records],
        np.array([classes.index(record.emotion) for record in records]),
        [record.level for record in records],
        index.simulated,
        skipped=index.skipped,
        failures=failures,
    )


def surface_images(surfaces: Sequence[Surface], view: View, cache: Cache) -> Images:
    """Return what draws posed scans, each from its own surface."""
    if isinstance(view, Mapper):
        return surface_maps(surfaces, view, cache).__getitem__
    return lambda numbers: render_surfaces([surfaces[n] for n in numbers], view)


def synthetic_cases(
    faces: SyntheticSet, trios: Indices, renderer: Renderer, simulated: bool
) -> ImageCases:
    """Return the means of the given trios, whose people the network has been trained on."""
    return ImageCases(
        ["+".join(faces.subjects[face] for face in trio) for trio in faces.trios[trios].tolist()],
        [None] * len(trios),
        faces.labels[trios],
        [faces.groups[group].level for group in faces.group_of[trios]],
        simulated,
        images=lambda numbers: faces.images(trios[numbers], renderer),
        shares_subjects=True,
    )

"""Labelled faces on which a network is scored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fer3dnet.align.surface import Surface, render_surfaces
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.prepare import Prepared
from fer3dnet.datasets.records import Index
from fer3dnet.render.renderer import Renderer
from fer3dnet.synthesis.synthetic import SyntheticSet


@dataclass(frozen=True, eq=False)
class Cases:
    """Real scans, or synthetic faces.

    Attributes:
        names: The file, or the trio, of each.
        subjects: Who each shows; None if that is unknown or is several people.
        labels: (n,) index of each true class.
        levels: The intensity of each, or None.
        images: Renders the cases with the given numbers.
        simulated: Whether the scans come from a simulator.
        shares_subjects: Whether these people are also in the training faces.
        skipped: How many scans were left out on purpose, by reason.
        failures: The scans that could not be used.
    """

    names: Sequence[str]
    subjects: Sequence[str | None]
    labels: Indices
    levels: Sequence[int | None]
    images: Callable[[Indices], Floats]
    simulated: bool
    shares_subjects: bool = False
    skipped: Counter[str] = field(default_factory=Counter)
    failures: Sequence[InputError] = ()

    def __len__(self) -> int:
        return len(self.labels)


def scanned_cases(
    index: Index, aligned: Prepared[Surface], classes: Sequence[str], renderer: Renderer
) -> Cases:
    """Return an index's aligned scans, each rendered from its own surface."""
    return Cases(
        [str(record.path) for record in aligned.records],
        [record.subject for record in aligned.records],
        np.array([classes.index(record.emotion) for record in aligned.records]),
        [record.level for record in aligned.records],
        lambda numbers: render_surfaces([aligned.items[n] for n in numbers], renderer),
        index.simulated,
        skipped=index.skipped,
        failures=aligned.failures,
    )


def synthetic_cases(
    faces: SyntheticSet, trios: Indices, renderer: Renderer, simulated: bool
) -> Cases:
    """Return the means of the given trios, whose people the network has been trained on."""
    return Cases(
        ["+".join(faces.subjects[face] for face in trio) for trio in faces.trios[trios].tolist()],
        [None] * len(trios),
        faces.labels[trios],
        [faces.groups[group].level for group in faces.group_of[trios]],
        lambda numbers: faces.images(trios[numbers], renderer),
        simulated,
        shares_subjects=True,
    )

"""Labelled faces on which a network is scored."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.align.maps import Mapper
from fer3dnet.align.surface import Surface, render_surfaces
from fer3dnet.align.views import View
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.prepare import Prepared
from fer3dnet.datasets.records import Index, Record
from fer3dnet.raster.renderer import Renderer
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
        left_out: Those of them whose person or class the score had to leave out.
        failures: The scans that could not be used, and why. They count as wrong answers.
        contents: The hash of each file that has one, by name.
    """

    names: Sequence[str]
    subjects: Sequence[str | None]
    labels: Indices
    levels: Sequence[int | None]
    simulated: bool
    shares_subjects: bool = False
    skipped: Counter[str] = field(default_factory=Counter)
    left_out: Sequence[Record] = ()
    failures: Sequence[tuple[Record, InputError]] = ()
    contents: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageCases(Cases):
    """Cases for a network. `images` draws those with the given numbers."""

    images: Images


def labelled_cases(
    index: Index,
    errors: Mapping[Record, InputError],
    classes: Sequence[str],
    contents: Mapping[Path, str],
) -> Cases:
    """Return the scans of an index, in its order. Those with `errors` become its failures."""
    records = [record for record in index.records if record not in errors]
    return Cases(
        [str(record.path) for record in records],
        [record.subject for record in records],
        np.array([classes.index(record.emotion) for record in records]),
        [record.level for record in records],
        index.simulated,
        skipped=index.skipped,
        left_out=index.left_out,
        failures=[(record, errors[record]) for record in index.records if record in errors],
        contents={str(path): content for path, content in contents.items()},
    )


def errors_of(records: Sequence[Record], prepared: Prepared[Any]) -> dict[Record, InputError]:
    """Say why each record that was to be prepared failed. An error may name another file."""
    usable = set(prepared.records)
    return dict(zip((r for r in records if r not in usable), prepared.failures, strict=True))


def surface_images(surfaces: Sequence[Surface], view: View) -> Images:
    """Return what draws registered scans, each from its own surface."""
    if isinstance(view, Mapper):
        return np.array(thread_map(view, surfaces, "Mapping scans")).__getitem__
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

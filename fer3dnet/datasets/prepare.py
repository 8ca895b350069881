"""Aligned and registered scans, cached by their content."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from fer3dnet.align.landmark_net import SHIPPED_WEIGHTS, load_landmark_net
from fer3dnet.align.pose import ALIGNMENT_VERSION, align_scan
from fer3dnet.align.register import Registration, register
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Array
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError, attempt, blaming
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.records import Record
from fer3dnet.headmodel.face import Anchors
from fer3dnet.headmodel.template import Template
from fer3dnet.scans.read import read_scan

Item = TypeVar("Item")

log = logging.getLogger(__name__)


@dataclass
class Prepared(Generic[Item]):
    """The records that gave a result, their results, and the errors of the others."""

    records: list[Record]
    items: list[Item]
    failures: list[InputError]


def aligned_surfaces(
    records: Sequence[Record], anchors: Anchors, use_landmarks: bool, cache: Cache
) -> Prepared[Surface]:
    """Pose each scan, starting from its landmark file only if `use_landmarks`."""
    return prepare_each(surface_reader(anchors, use_landmarks, cache), records, "Aligning scans")


def surface_reader(
    anchors: Anchors, use_landmarks: bool, cache: Cache
) -> Callable[[Record], Surface]:
    """Return a function that poses one scan."""
    settings = [ALIGNMENT_VERSION, anchors.digest()]

    def surface(record: Record) -> Surface:
        files = [record.path, *([record.landmarks] if use_landmarks and record.landmarks else [])]

        def compute() -> dict[str, Array]:
            return vars(align_scan(read_scan(*files), anchors))

        entry = cache.arrays("surfaces", [*settings, *map(cache.file_digest, files)], compute)
        return restored(Surface, entry)

    return surface


def registered_faces(
    records: Sequence[Record], template: Template, cache: Cache, weights: Path | None = None
) -> Prepared[Registration]:
    """Lay the template on each scan, guided by its landmark file or else by the network."""
    weights = weights or SHIPPED_WEIGHTS
    network = load_landmark_net(weights)  # Wrong weights are one error, not one for each scan.

    def registration(record: Record) -> Registration:
        def compute() -> dict[str, Array]:
            scan = read_scan(record.path, record.landmarks)
            with blaming(record.path):
                return vars(register(align_scan(scan), template, scan.landmarks, network).checked())

        files = map(cache.file_digest, [record.path, record.landmarks or weights])
        entry = cache.arrays("faces", [ALIGNMENT_VERSION, len(template.vertices), *files], compute)
        return restored(Registration, entry)

    return prepare_each(registration, records, "Registering scans")


def restored(kind: type[Item], entry: Mapping[str, Array]) -> Item:
    """Rebuild a record of arrays and numbers from its entry in the cache."""
    values = (entry[name] for name in kind.__annotations__)
    return kind(*(value if np.ndim(value) else float(value) for value in values))


def prepare_each(
    function: Callable[[Record], Item], records: Sequence[Record], label: str
) -> Prepared[Item]:
    """Work on every scan, on all cores. One that fails is logged and listed."""
    prepared: Prepared[Item] = Prepared([], [], [])
    results = thread_map(lambda record: attempt(function, record), records, label)
    for record, result in zip(records, results, strict=True):
        if isinstance(result, InputError):
            log.warning("Skipped %s", result)
            prepared.failures.append(result)
        else:
            prepared.records.append(record)
            prepared.items.append(result)
    return prepared

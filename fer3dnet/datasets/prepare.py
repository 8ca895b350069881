"""Registered scans, cached by their content."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from fer3dnet.align.correspondence import check_fit
from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.register import register
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Array
from fer3dnet.core.cache import Cache, digest, weight_arrays
from fer3dnet.core.errors import InputError, attempt, blaming
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.records import Record
from fer3dnet.scans.read import read_scan, source_files

Item = TypeVar("Item")
LandmarkUse = Literal["ignore", "start", "guide"]

log = logging.getLogger(__name__)


@dataclass
class Prepared(Generic[Item]):
    """The records that gave a result, their results, and the errors of the others."""

    records: list[Record]
    items: list[Item]
    failures: list[InputError]


class Registrar:
    """Registers the scans of records, each once for all runs."""

    def __init__(
        self, network: LandmarkNet, cache: Cache, landmarks: LandmarkUse = "ignore"
    ) -> None:
        """A scan's landmark file may say where to `start` looking, or also `guide` the fit."""
        self.network, self.cache, self.landmarks = network, cache, landmarks
        self.fingerprint = digest(code_fingerprint(__name__), *weight_arrays(network))

    def __call__(self, record: Record) -> Surface:
        """Return a scan's surface, however poorly it is fitted."""
        landmarks = None if self.landmarks == "ignore" else record.landmarks
        guided = bool(landmarks) and self.landmarks == "guide"

        def compute() -> dict[str, Array]:
            return vars(register(read_scan(record.path, landmarks), self.network, guided))

        contents = (content_digest(path, self.cache) for path in (record.path, landmarks) if path)
        key = [self.fingerprint, guided, *contents]
        entry = self.cache.arrays("surfaces", key, compute)
        # Numbers are stored as arrays without axes.
        fields: dict[str, Any] = {name: np.asarray(value)[()] for name, value in entry.items()}
        return Surface(**fields)

    def for_training(self, record: Record) -> Surface:
        """Return a scan's surface, or raise an InputError if its fit is too poor to learn from."""
        surface = self(record)
        with blaming(record.path):
            check_fit(surface)
        return surface


def content_digest(path: Path, cache: Cache) -> str:
    """Hash a file, with the camera or the buffers that its points depend on."""
    own, *others = map(cache.file_digest, source_files(path))
    return digest(own, *others) if others else own


def prepare_each(
    function: Callable[[Record], Item], records: Sequence[Record], label: str = "Registering scans"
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

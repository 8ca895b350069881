"""Registered scans, cached by their content."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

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
from fer3dnet.datasets.records import Record, content_digest

Item = TypeVar("Item")
LandmarkUse = Literal["ignore", "start", "guide"]

_STEP_MM, _HOLE = 1 / 200, -(2**15)  # 16 bits then reach 160 mm to each side.
_NUMBERS = ("residual_mm", "folded", "landmark_miss_mm", "quality")

log = logging.getLogger(__name__)


@dataclass
class Prepared(Generic[Item]):
    """The records that gave a result, their results, and the errors of the others."""

    records: list[Record]
    items: list[Item]
    errors: dict[Record, InputError]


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
        marked, guided = self._landmark_use(record)

        def compute() -> dict[str, Array]:
            return _packed(register(record.read(marked), self.network, guided))

        return _unpacked(self.cache.arrays("surfaces", [self.key(record)], compute))

    def key(self, record: Record) -> str:
        """Hash all that a scan's surface depends on."""
        marked, guided = self._landmark_use(record)
        marks = record.landmarks and marked and content_digest(record.landmarks, self.cache)
        return digest(self.fingerprint, guided, record.digest(self.cache), marks or None)

    def for_training(self, record: Record) -> Surface:
        """Return a scan's surface, or raise an InputError if its fit is too poor to learn from."""
        surface = self(record)
        with blaming(record.path):
            check_fit(surface)
        return surface

    def _landmark_use(self, record: Record) -> tuple[bool, bool]:
        marked = bool(record.landmarks) and self.landmarks != "ignore"
        return marked, marked and self.landmarks == "guide"


def as_cached(surface: Surface) -> Surface:
    """Round a surface as the cache does, so that `predict` says just what `evaluate` does."""
    return _unpacked(_packed(surface))


def _packed(surface: Surface) -> dict[str, Array]:
    """Take less than half the room, at a precision far finer than any scanner's."""
    lengths = {"depth": surface.depth, "fitted": surface.fitted}
    steps = {
        name: np.nan_to_num((mm / _STEP_MM).round().clip(_HOLE + 1, -_HOLE - 1), nan=_HOLE)
        for name, mm in lengths.items()
    }
    return {
        **{name: each.astype(np.int16) for name, each in steps.items()},
        "seen": np.packbits(surface.seen),
        "numbers": np.r_[surface.placement.ravel(), [getattr(surface, name) for name in _NUMBERS]],
    }


def _unpacked(entry: Mapping[str, Array]) -> Surface:
    depth, fitted = (
        np.where(entry[name] == _HOLE, np.float32(np.nan), entry[name] * np.float32(_STEP_MM))
        for name in ("depth", "fitted")
    )
    seen = np.unpackbits(entry["seen"], count=depth.size).reshape(depth.shape).view(bool)
    numbers = dict(zip(_NUMBERS, entry["numbers"][16:].tolist(), strict=True))
    return Surface(depth, seen, entry["numbers"][:16].reshape(4, 4), fitted, **numbers)


def prepare_each(
    function: Callable[[Record], Item], records: Sequence[Record], label: str = "Registering scans"
) -> Prepared[Item]:
    """Work on every scan, on all cores. One that fails is logged and listed."""
    prepared: Prepared[Item] = Prepared([], [], {})
    results = thread_map(lambda record: attempt(function, record), records, label)
    for record, result in zip(records, results, strict=True):
        if isinstance(result, InputError):
            log.warning("Skipped %s", result)
            prepared.errors[record] = result
        else:
            prepared.records.append(record)
            prepared.items.append(result)
    return prepared

"""What networks and baselines share: from files to verdicts."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

import numpy as np

from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.pieces import MIN_POINTS, Piece
from fer3dnet.align.register import register
from fer3dnet.align.registered import ScanLike, as_scan
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.progress import progress
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.registrar import as_cached
from fer3dnet.scans.read import with_texture
from fer3dnet.scans.scan import Scan

Input = TypeVar("Input")

SCANS_AT_ONCE = 128


@dataclass(frozen=True)
class Prediction:
    """The verdict on one scan.

    Attributes:
        emotion: The likeliest class, or None if the scan was refused.
        probabilities: Of each class; empty if the scan was refused.
        quality: From 0 to 1. It falls with noise, with a loose fit and with unseen features.
        error: Why the scan was refused, or None.
        referenced: Whether it was compared with the person's neutral scan.
    """

    emotion: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    quality: float | None = None
    error: str | None = None
    referenced: bool = False


@dataclass(frozen=True)
class Encoded(Generic[Input]):
    """What the classifier is given of a scan, its quality, and whether it got the reference."""

    input: Input
    quality: float
    referenced: bool


class Predictor(ABC, Generic[Input]):
    """Recognises the expressions of scans.

    Attributes:
        classes: The labels that it knows.
        provenance: Plain values that say how it was trained, and on whom.
        textures: Whether it looks at colour.
        takes_reference: Whether it can use a person's neutral scan.
    """

    takes_reference = False

    def __init__(
        self,
        classes: tuple[str, ...],
        landmark_net: LandmarkNet,
        provenance: dict[str, Any],
        textures: bool,
    ) -> None:
        self.classes, self.landmark_net = classes, landmark_net
        self.provenance, self.textures = provenance, textures

    def predict(
        self, scans: ScanLike | Iterable[ScanLike], neutral: ScanLike | None = None
    ) -> list[Prediction]:
        """Classify scans, files, clouds or (rows, cols, 3) frames. A bad one gets an `error`.

        Args:
            scans: One or many.
            neutral: The same person's neutral scan, to which they are compared.
        """
        predictions = []
        for results in self.prepared_batches(scans, neutral):
            inputs = [result.input for result in results if not isinstance(result, InputError)]
            rows = iter(self.classify(inputs).tolist() if inputs else [])
            for result in results:
                if isinstance(result, InputError):
                    predictions.append(Prediction(error=result.cause))
                    continue
                said: dict[str, float] = dict(zip(self.classes, next(rows), strict=True))
                likeliest = max(said, key=said.__getitem__)
                predictions.append(
                    Prediction(likeliest, said, result.quality, None, result.referenced)
                )
        return predictions

    def embed(
        self, scans: ScanLike | Iterable[ScanLike], neutral: ScanLike | None = None
    ) -> Floats:
        """Return the (n, d) features that a network's last layers turn into logits."""
        raise InputError("only a network has features, and this recogniser is none")

    def prepared_batches(
        self, scans: ScanLike | Iterable[ScanLike], neutral: ScanLike | None
    ) -> Iterator[list[Encoded[Input] | InputError]]:
        """Read, register and encode scans on all cores, a bounded number at a time."""
        one_array = isinstance(scans, np.ndarray) and (scans.ndim < 3 or _is_frame(scans))
        is_single = one_array or isinstance(scans, Scan | str | os.PathLike)
        items = list(cast("Iterable[ScanLike]", [scans] if is_single else scans))
        if neutral is not None and not self.takes_reference:
            raise InputError(
                "this recogniser takes no neutral scan; train one with render.reference=neutral"
            )
        rest = None if neutral is None else self._read(neutral)
        reference = self.input_of(rest, self._registered(rest)) if rest else None

        def encoded(item: ScanLike) -> Encoded[Input]:
            scan = self._read(item)
            surface = self._registered(scan)
            # A scan is never its own reference, or it would always come out neutral.
            referenced = rest is not None and not np.array_equal(scan.vertices, rest.vertices)
            given = self.input_of(scan, surface, reference if referenced else None)
            return Encoded(given, surface.quality, referenced)

        with progress("Predicting", len(items)) as bar:
            for first in range(0, len(items), SCANS_AT_ONCE):
                some = items[first : first + SCANS_AT_ONCE]
                yield thread_map(lambda item: attempt(encoded, item), some)
                bar.update(len(some))

    @abstractmethod
    def input_of(self, scan: Scan, surface: Surface, reference: Input | None = None) -> Input:
        """Return what the classifier is given of a scan, which has been registered."""

    @abstractmethod
    def classify(self, inputs: list[Input]) -> Floats:
        """Return the (n, classes) probabilities of some inputs."""

    def _registered(self, scan: Scan) -> Surface:
        return as_cached(register(scan, self.landmark_net))

    def _read(self, item: ScanLike) -> Scan:
        scan = as_scan(item, self.textures)
        return with_texture(scan) if self.textures and scan is item else scan


def _is_frame(points: Floats) -> bool:
    """Tell a sensor's frame, whose rows each lie in a plane, from a (B, n, 3) batch of clouds."""
    if points.ndim != 3 or not points.size:
        return False
    row = points[len(points) // 2]
    row = row[(np.abs(row) < 1e9).all(1)]
    if len(row) < MIN_POINTS:
        return len(points) > 30  # Too few for a cloud of a face.
    relief, _, length = Piece(row, len(row)).extents
    return relief < 0.05 * length

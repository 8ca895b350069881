"""What networks and baselines share: from files to verdicts."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar, cast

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
    """

    emotion: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    quality: float | None = None
    error: str | None = None


class Predictor(ABC, Generic[Input]):
    """Recognises the emotions of scans.

    Attributes:
        classes: The emotions that it knows.
    """

    def __init__(self, classes: tuple[str, ...], landmark_net: LandmarkNet, textures: bool) -> None:
        self.classes, self.landmark_net, self.textures = classes, landmark_net, textures

    def predict(self, scans: ScanLike | Iterable[ScanLike]) -> list[Prediction]:
        """Classify scans, files, clouds or (rows, cols, 3) frames. A bad one gets an `error`."""
        one_array = isinstance(scans, np.ndarray) and (scans.ndim < 3 or _is_frame(scans))
        is_single = one_array or isinstance(scans, Scan | str | os.PathLike)
        items = list(cast("Iterable[ScanLike]", [scans] if is_single else scans))
        predictions = []
        with progress("Predicting", len(items)) as bar:
            for first in range(0, len(items), SCANS_AT_ONCE):
                predictions += self._predict_batch(items[first : first + SCANS_AT_ONCE])
                bar.update(len(predictions) - first)
        return predictions

    @abstractmethod
    def input_of(self, scan: Scan, surface: Surface) -> Input:
        """Return what the classifier is given of a scan, which has been registered."""

    @abstractmethod
    def classify(self, inputs: list[Input]) -> Floats:
        """Return the (n, classes) probabilities of some inputs."""

    def _predict_batch(self, items: list[ScanLike]) -> list[Prediction]:
        results = thread_map(lambda item: attempt(self._prepared, item), items)
        inputs = [result[0] for result in results if isinstance(result, tuple)]
        rows = iter(self.classify(inputs).tolist() if inputs else [])

        def verdict(result: tuple[Input, float] | InputError) -> Prediction:
            if isinstance(result, InputError):
                return Prediction(error=result.cause)
            chances: dict[str, float] = dict(zip(self.classes, next(rows), strict=True))
            return Prediction(max(chances, key=chances.__getitem__), chances, result[1])

        return list(map(verdict, results))

    def _prepared(self, item: ScanLike) -> tuple[Input, float]:
        scan = as_scan(item, self.textures)
        if self.textures and scan is item:
            scan = with_texture(scan)
        surface = register(scan, self.landmark_net)
        return self.input_of(scan, surface), surface.quality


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

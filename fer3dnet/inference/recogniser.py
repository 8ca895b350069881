"""A trained network, and everything between a scan and its input."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
import torch

from fer3dnet.align.pose import align_scan
from fer3dnet.align.surface import Surface, render_surfaces
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.hardware import best_device
from fer3dnet.core.progress import progress
from fer3dnet.core.threads import thread_map
from fer3dnet.inference.checkpoint import BEST, Description, read_checkpoint
from fer3dnet.models.vgg import Vgg
from fer3dnet.scans.read import read_scan
from fer3dnet.scans.scan import Scan

ScanLike = Scan | Floats | str | os.PathLike[str]

BATCH_SIZE = 32


@dataclass(frozen=True)
class Prediction:
    """The verdict on one scan.

    Attributes:
        emotion: The likeliest class, or None if the scan was refused.
        probabilities: Of each class; empty if the scan was refused.
        quality: From 0 to 1, how closely and how completely the scan covers a face.
        error: Why the scan was refused, or None.
    """

    emotion: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    quality: float | None = None
    error: str | None = None


class Recogniser:
    """Recognises the emotions of scans.

    Attributes:
        classes: The emotions that it knows.
    """

    def __init__(self, description: Description, network: Vgg, device: torch.device) -> None:
        self.description, self.classes, self.device = description, description.classes, device
        self.network = network.to(device).eval().requires_grad_(False)

    def predict(self, scans: ScanLike | Iterable[ScanLike]) -> list[Prediction]:
        """Classify scans, files or (n, 3) point clouds. A bad one gets only an `error`."""
        one_cloud = isinstance(scans, np.ndarray) and scans.ndim == 2
        is_single = one_cloud or isinstance(scans, Scan | str | os.PathLike)
        items = list(cast("Iterable[ScanLike]", [scans] if is_single else scans))
        predictions = []
        with progress("Predicting", len(items)) as bar:
            for first in range(0, len(items), 4 * BATCH_SIZE):
                predictions += self._predict_batch(items[first : first + 4 * BATCH_SIZE])
                bar.update(len(predictions) - first)
        return predictions

    def probabilities(
        self, count: int, images: Callable[[Indices], Floats], label: str = ""
    ) -> Floats:
        """Return (count, classes) probabilities of images that are rendered a batch at a time."""
        result = np.empty((count, len(self.classes)), np.float32)
        starts = range(0, count, BATCH_SIZE)
        with torch.inference_mode():
            for first in progress(label, len(starts), starts) if label else starts:
                numbers = np.arange(first, min(first + BATCH_SIZE, count))
                batch = torch.from_numpy(images(numbers)).to(self.device)
                result[numbers] = self.network(batch).softmax(1).cpu().numpy()
        return result

    def saliency(self, images: Floats) -> Floats:
        """Return (B, size, size) how much each pixel moves the score of the likeliest class."""
        batch = torch.from_numpy(images).to(self.device).requires_grad_()
        (gradient,) = torch.autograd.grad(self.network(batch).amax(1).sum(), batch)
        return (gradient * self.network.spread).norm(dim=1).cpu().numpy()

    def _predict_batch(self, items: list[ScanLike]) -> list[Prediction]:
        results = thread_map(lambda item: attempt(self._align, item), items)
        surfaces = [result for result in results if isinstance(result, Surface)]
        images = render_surfaces(surfaces, self.description.renderer)
        rows = iter(self.probabilities(len(images), images.__getitem__))

        def verdict(result: Surface | InputError) -> Prediction:
            if isinstance(result, InputError):
                return Prediction(error=result.cause)
            chances = dict(zip(self.classes, next(rows).tolist(), strict=True))
            return Prediction(max(chances, key=chances.__getitem__), chances, result.quality)

        return list(map(verdict, results))

    def _align(self, item: ScanLike) -> Surface:
        if isinstance(item, str | os.PathLike):
            item = read_scan(item)
        return align_scan(item if isinstance(item, Scan) else Scan(item), self.description.anchors)


def load_model(checkpoint: str | os.PathLike[str], device: str | None = None) -> Recogniser:
    """Load a checkpoint, or a run folder's best one, onto a torch device or the best at hand.

    Raises:
        InputError: The file is missing, damaged or holds Python objects.
    """
    path = Path(checkpoint, BEST) if Path(checkpoint).is_dir() else Path(checkpoint)
    return Recogniser(*read_checkpoint(path), torch.device(device) if device else best_device())

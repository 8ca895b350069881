"""A trained network, and everything between a scan and its input."""

from collections.abc import Callable

import numpy as np
import torch

from fer3dnet.align.surface import Surface
from fer3dnet.align.views import draw_view
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.progress import progress
from fer3dnet.inference.checkpoint import Description
from fer3dnet.inference.predictor import Predictor
from fer3dnet.models.network import Network
from fer3dnet.scans.scan import Scan

BATCH_SIZE = 32


class Recogniser(Predictor[Floats]):
    """Recognises emotions with a network."""

    def __init__(self, description: Description, network: Network, device: torch.device) -> None:
        super().__init__(description.classes, description.landmark_net, textures=False)
        self.description, self.device = description, device
        self.network = network.to(device).eval().requires_grad_(False)
        self.calibrated = _Calibrated(self.network, description.temperature).eval()

    def input_of(self, scan: Scan, surface: Surface) -> Floats:
        """Return a registered scan's (channels, rows, cols) image."""
        return draw_view(self.description.view, surface)

    def classify(self, inputs: list[Floats]) -> Floats:
        """Return the (n, classes) probabilities of some images."""
        return self.probabilities(len(inputs), np.array(inputs).__getitem__)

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
                result[numbers] = self.calibrated(batch).cpu().numpy()
        return result

    def saliency(self, images: Floats) -> Floats:
        """Return (B, rows, cols) how much each pixel moves the score of the likeliest class."""
        batch = torch.from_numpy(images).to(self.device).requires_grad_()
        (gradient,) = torch.autograd.grad(self.network(batch).amax(1).sum(), batch)
        return (gradient * self.network.spread).norm(dim=1).cpu().numpy()


class _Calibrated(torch.nn.Module):
    """Maps images to probabilities."""

    def __init__(self, network: Network, temperature: float) -> None:
        super().__init__()
        self.network, self.temperature = network, temperature

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return (self.network(images) / self.temperature).softmax(1)

"""A trained network, and everything between a scan and its input."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from fer3dnet.align.colour import frontal_colour
from fer3dnet.align.registered import ScanLike
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError, raise_any
from fer3dnet.core.progress import progress
from fer3dnet.datasets.cases import Inputs
from fer3dnet.datasets.spelling import folded
from fer3dnet.inference.predictor import Predictor
from fer3dnet.scans.scan import Scan
from fer3dnet.training.checkpoint import Description

BATCH_SIZE = 32


class Recogniser(Predictor[Floats]):
    """Recognises expressions with a network.

    Attributes:
        description: What its checkpoint holds beside the weights.
        model: The network, from standardised inputs to logits.
        calibrated: The whole way from an encoded scan to probabilities.
    """

    def __init__(self, description: Description, model: nn.Module, device: torch.device) -> None:
        encoder = description.encoder
        super().__init__(
            description.classes,
            description.landmark_net,
            description.provenance,
            encoder.uses_colour,
        )
        self.description, self.device, self.encoder = description, device, encoder
        self.takes_reference, self.model = encoder.uses_reference, model.to(device)
        self.calibrated = _Calibrated(description, model).to(device).eval()

    def input_of(self, scan: Scan, surface: Surface, reference: Floats | None = None) -> Floats:
        """Return the model's input of a registered scan, given that of its reference alone."""
        if self.textures:
            surface = replace(surface, colour=frontal_colour(scan, surface))
        own = None if reference is None else reference[: self.encoder.shape[0]]
        return self.encoder.model_input(self.encoder.encode(surface), own)

    def classify(self, inputs: list[Floats]) -> Floats:
        """Return the (n, classes) probabilities of some inputs."""
        return self.probabilities(len(inputs), np.array(inputs, np.float32).__getitem__)

    def probabilities(self, count: int, inputs: Inputs, label: str = "") -> Floats:
        """Return (count, classes) probabilities of inputs that are made a batch at a time."""
        result = np.empty((count, len(self.classes)), np.float32)
        starts = range(0, count, BATCH_SIZE)
        with torch.inference_mode():
            for first in progress(label, len(starts), starts) if label else starts:
                numbers = np.arange(first, min(first + BATCH_SIZE, count))
                batch = torch.from_numpy(inputs(numbers)).to(self.device)
                result[numbers] = self.calibrated(batch).cpu().numpy()
        return result

    def embed(
        self, scans: ScanLike | Iterable[ScanLike], neutral: ScanLike | None = None
    ) -> Floats:
        """Return the (n, d) features that the model's last layers turn into logits.

        The arguments are those of `predict`, but a scan that cannot be used raises an InputError.
        """
        features, failures = [], []
        for results in self.prepared_batches(scans, neutral):
            failures += [result for result in results if isinstance(result, InputError)]
            inputs = [result.input for result in results if not isinstance(result, InputError)]
            features += list(self._features(inputs)) if inputs else []
        raise_any(failures, len(failures) + len(features))
        return np.array(features)

    def saliency(self, inputs: Floats) -> Floats:
        """Return (B, *grid) how much each place moves the logit of the likeliest class."""
        batch = self.calibrated.standardiser(torch.from_numpy(inputs).to(self.device))
        (gradient,) = torch.autograd.grad(self.model(batch.requires_grad_()).amax(1).sum(), batch)
        return gradient.norm(dim=1).cpu().numpy()

    def model_for(self, classes: Sequence[str]) -> nn.Module:
        """Return a copy of the model to fine-tune. Classes that it knows keep their weights."""
        model, own = self.description.untrained_model(len(classes)), self.model.state_dict()
        # The weights of the logits are those that grow with the number of classes.
        larger = self.description.untrained_model(len(self.classes) + 1).state_dict()
        weights = {name: value for name, value in model.state_dict().items() if name in own}
        rows = {folded(label): row for row, label in enumerate(self.classes)}
        for name, weight in weights.items():
            axes = np.flatnonzero(np.subtract(larger[name].shape, own[name].shape)).tolist()
            if not axes:
                weights[name] = own[name]
            for new, label in enumerate(classes if axes else ()):
                if folded(label) in rows:
                    row = own[name].select(axes[0], rows[folded(label)])
                    weight.select(axes[0], new).copy_(row)
        model.load_state_dict(weights)
        return model

    def _features(self, inputs: list[Floats]) -> Floats:
        found: list[Tensor] = []

        def keep(_: nn.Module, given: tuple[Tensor, ...], result: Tensor) -> None:
            if result.shape[1:].numel() == len(self.classes):
                found.append(given[0].flatten(1))

        with ExitStack() as hooks, torch.inference_mode():
            for layer in self.model.modules():
                if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
                    hooks.enter_context(layer.register_forward_hook(keep))
            self.calibrated(torch.from_numpy(np.array(inputs, np.float32)).to(self.device))
        if not found:
            raise InputError("the model has no linear or convolutional layer that gives its logits")
        return torch.cat(found, 1).cpu().numpy()


class _Calibrated(nn.Module):
    """Maps inputs to probabilities."""

    def __init__(self, description: Description, model: nn.Module) -> None:
        super().__init__()
        # A copy goes to the device, since data modules use the description's on the CPU.
        self.standardiser, self.model = copy.deepcopy(description.standardiser), model
        self.temperature = description.temperature

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.model(self.standardiser(inputs)) / self.temperature).softmax(1)

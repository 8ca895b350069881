"""Opening a checkpoint of either kind."""

import os
from pathlib import Path
from typing import Any

import torch

from fer3dnet.core.errors import InputError
from fer3dnet.core.hardware import best_device
from fer3dnet.inference.checkpoint import (
    BASELINE,
    BEST,
    SECTION,
    opened_checkpoint,
    trained_network,
)
from fer3dnet.inference.predictor import Predictor
from fer3dnet.inference.recogniser import Recogniser


def load_model(checkpoint: str | os.PathLike[str], device: str | None = None) -> Predictor[Any]:
    """Load a checkpoint, or a run folder's best one, onto a torch device or the best at hand.

    Raises:
        InputError: The file is missing, damaged or holds Python objects.
    """
    path = Path(checkpoint, BEST) if Path(checkpoint).is_dir() else Path(checkpoint)
    chosen = torch.device(device) if device else best_device()
    with opened_checkpoint(path) as content:
        if BASELINE in content[SECTION]:
            from fer3dnet.inference.baseline import stored_baseline  # Imports OpenCV.

            return stored_baseline(content, chosen)
        description, network = trained_network(content)
    return Recogniser(description, network, chosen)


def load_network(checkpoint: Path, device: str | None = None) -> Recogniser:
    """Load a checkpoint that must hold a network."""
    model = load_model(checkpoint, device)
    if not isinstance(model, Recogniser):
        raise InputError("it holds a baseline, and a network is needed here", checkpoint)
    return model

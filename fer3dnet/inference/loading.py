"""Opening a checkpoint of either kind."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.hardware import best_device
from fer3dnet.core.parts import target_of
from fer3dnet.inference.predictor import Predictor
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.training.checkpoint import BASELINE, BEST, SECTION, opened_checkpoint, trained_network

BUILTIN = "builtin"


def load_model(
    checkpoint: str | os.PathLike[str] = BUILTIN,
    device: str | None = None,
    trust: str | Iterable[str | type] = (),
    model: nn.Module | None = None,
) -> Predictor[Any]:
    """Load a recogniser.

    Args:
        checkpoint: A .ckpt file, a run folder, or by default the built-in recogniser.
        device: A torch device. By default the best at hand.
        trust: Your own classes that it may import and call, or their names, such as `mine.Tiny`.
        model: A model to load the weights into, in place of building one.

    Raises:
        InputError: The file is missing or damaged, or would run code that is not trusted.
    """
    chosen, named = (
        torch.device(device) if device else best_device(),
        [trust] if isinstance(trust, str) else trust,
    )
    targets = [each if isinstance(each, str) else target_of(each) for each in named]
    with opened_checkpoint(checkpoint_file(checkpoint)) as content:
        if BASELINE in content[SECTION]:
            from fer3dnet.inference.baseline import stored_baseline  # Imports OpenCV.

            return stored_baseline(content, chosen, targets)
        return Recogniser(*trained_network(content, targets, model), chosen)


def load_network(
    checkpoint: str | os.PathLike[str], device: str | None = None, trust: Iterable[str] = ()
) -> Recogniser:
    """Load a checkpoint that must hold a network."""
    model = load_model(checkpoint, device, trust)
    if not isinstance(model, Recogniser):
        raise InputError("it holds a baseline, and a network is needed here", Path(checkpoint))
    return model


def checkpoint_file(checkpoint: str | os.PathLike[str]) -> Path:
    """Return the file that a checkpoint's name stands for."""
    if os.fspath(checkpoint) == BUILTIN:
        return Path(__file__).with_name("builtin.ckpt")
    if not (path := Path(checkpoint)).is_dir():
        return path
    if (path / BEST).exists():
        return path / BEST
    if below := checkpoints_below(path):
        raise InputError(
            "it has no checkpoint of its own, but one for each fold or run in it; "
            f"name one, such as {below[0].parent}",
            path,
        )
    raise InputError(
        f"it holds no {BEST}; name a .ckpt file, or the folder of a run that has finished", path
    )


def checkpoints_below(folder: Path) -> list[Path]:
    """List the checkpoints of a run's folds, or of a sweep's runs and their folds."""
    return sorted([*folder.glob(f"*/{BEST}"), *folder.glob(f"*/*/{BEST}")])

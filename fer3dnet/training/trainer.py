"""Lightning's trainer, set up for one run folder."""

import logging
import warnings
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import atomic
from fer3dnet.core.hardware import best_device, gains_from_bf16
from fer3dnet.core.progress import progress
from fer3dnet.inference.checkpoint import BEST
from fer3dnet.training.module import SCORE, EmotionModule

LAST = "last.ckpt"


def make_trainer(options: dict[str, Any], folder: Path) -> pl.Trainer:
    """Build a trainer from the `trainer` settings, where precision may also be `auto`."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    for advice in ("does not have many workers", "sync_dist", "logging interval", "LeafSpec"):
        warnings.filterwarnings("ignore", f".*{advice}")
    options = {
        "default_root_dir": folder,
        "logger": False,
        "callbacks": [_Checkpoints(folder), _Progress()],
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "num_sanity_val_steps": 0,
        "reload_dataloaders_every_n_epochs": 1,
        "use_distributed_sampler": False,
        **options,
    }
    if options.get("precision") == "auto":
        device = torch.device("cpu") if options.get("accelerator") == "cpu" else best_device()
        options["precision"] = "bf16-mixed" if gains_from_bf16(device) else "32-true"
    limits = [options.get(name) for name in ("max_steps", "max_epochs")]
    if 0 in limits or set(limits) <= {-1, None}:
        raise InputError("trainer.max_steps or trainer.max_epochs must be a positive number")
    try:
        return pl.Trainer(**options)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise InputError(f"Lightning does not accept the trainer settings: {error}") from None


class _Checkpoints(pl.Callback):
    """Saves the best weights and all that resuming needs, each atomically."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, EmotionModule)
        scores = [epoch[SCORE] for epoch in module.history]
        if scores and (scores[-1] == max(scores) or module.settings.keep == "last"):
            self._save(trainer, BEST, weights_only=True)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, EmotionModule)
        if not module.history:  # Validation is off, or has not come round yet.
            self._save(trainer, BEST, weights_only=True)
        self._save(trainer, LAST, weights_only=False)

    def _save(self, trainer: pl.Trainer, name: str, weights_only: bool) -> None:
        if not trainer.is_global_zero:  # Every rank must call, though only the first writes.
            return trainer.save_checkpoint(self.folder / name, weights_only)
        with atomic(self.folder / name) as scratch:
            return trainer.save_checkpoint(scratch, weights_only)


class _Progress(pl.Callback):
    """One bar for the whole run, with the latest scores."""

    def on_train_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        total = int(trainer.estimated_stepping_batches)
        self.bar = progress("Training", total, initial=trainer.global_step)

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        self.bar.update(trainer.global_step - self.bar.n)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, EmotionModule)
        for epoch in module.history[-1:]:
            scores = f"loss {epoch['train/loss']:.3f}, validation {epoch[SCORE]:.1%}"
            self.bar.set_postfix_str(scores, refresh=False)

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

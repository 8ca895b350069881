"""Lightning's trainer, set up for one run folder."""

import logging
import warnings
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.accelerators import CUDAAccelerator
from pytorch_lightning.plugins import TorchCheckpointIO

from fer3dnet.core.errors import InputError
from fer3dnet.core.hardware import CPU, best_device, cuda_problem, gains_from_bf16
from fer3dnet.core.progress import progress
from fer3dnet.core.signals import interrupt_on_sigterm
from fer3dnet.inference.checkpoint import BEST, read_checkpoint, write_checkpoint
from fer3dnet.inference.loading import load_network
from fer3dnet.training.cluster import cluster_environment, fitted_to, local_rank
from fer3dnet.training.module import SCORE, EmotionModule

LAST = "last.ckpt"
_NEEDLESS_ADVICE = (
    "does not have many workers",
    "sync_dist",
    "logging interval",
    "LeafSpec",
    "available but not used",
    "`srun` command is available",
)

log = logging.getLogger(__name__)


def make_trainer(options: dict[str, Any], folder: Path) -> pl.Trainer:
    """Build a trainer from the `trainer` settings, where precision may also be `auto`."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    for advice in _NEEDLESS_ADVICE:
        warnings.filterwarnings("ignore", f".*{advice}")
    environment = cluster_environment()
    options = {
        "default_root_dir": folder,
        "logger": False,
        "callbacks": [_Checkpoints(folder), _Progress(), _Sigterm()],
        "plugins": [_CheckpointFiles(), *filter(None, [environment])],
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "num_sanity_val_steps": 0,
        "reload_dataloaders_every_n_epochs": 1,
        "use_distributed_sampler": False,
        **fitted_to(environment, options),
    }
    limits = [options.get(name) for name in ("max_steps", "max_epochs")]
    if 0 in limits or set(limits) <= {-1, None}:
        raise InputError("trainer.max_steps or trainer.max_epochs must be a positive number")
    try:
        device = _device(options, local_rank(environment))
        if options["precision"] == "auto":
            options["precision"] = "bf16-mixed" if device and gains_from_bf16(device) else "32-true"
        if device:
            options["accelerator"] = device.type
        return pl.Trainer(**options)
    except InputError:
        raise
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise InputError(f"Lightning does not accept the trainer settings: {error}") from None


def fit(
    trainer: pl.Trainer, module: EmotionModule, data: pl.LightningDataModule, folder: Path
) -> None:
    """Train, from the folder's last checkpoint if it has one."""
    last = folder / LAST if (folder / LAST).exists() else None
    if last:
        _check_resumable(folder)
        log.info("Resuming from %s", last)
    device = trainer.strategy.root_device
    devices = f"{trainer.world_size} {device.type} devices" if trainer.world_size > 1 else device
    log.info("Training in %s on %s, at %s precision", folder, devices, trainer.precision)
    try:
        trainer.fit(module, datamodule=data, ckpt_path=last, weights_only=True)
    except SystemExit as stop:  # Lightning answers an interrupt by exiting without a word.
        raise stop.__context__ or stop from None


def _check_resumable(folder: Path) -> None:
    """Refuse now the checkpoints that would fail the run, or its scoring hours later."""
    for path in filter(Path.exists, [folder / LAST, folder / BEST]):
        try:
            load_network(path, "cpu")
        except InputError as error:
            raise InputError(f"{error}; restore it, or delete {LAST} to train afresh") from None


def _device(options: dict[str, Any], rank: int) -> torch.device | None:
    """Return this rank's CPU or working CUDA device, or None if another accelerator is named."""
    if (accelerator := options["accelerator"]) not in ("auto", "gpu", "cuda"):
        return CPU if accelerator == "cpu" else None
    devices = options["devices"]
    index = rank
    if devices != "auto" and torch.cuda.is_available():
        index = (CUDAAccelerator.parse_devices(devices) or [0])[rank]
    if accelerator != "auto" and (problem := cuda_problem(index)):
        raise InputError(f"trainer.accelerator={accelerator}, but {problem}")
    return best_device(index)


class _CheckpointFiles(TorchCheckpointIO):
    """Has Lightning write checkpoints atomically, and verify those that it resumes from."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        write_checkpoint(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class _Checkpoints(pl.Callback):
    """Saves the best weights and all that resuming needs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, EmotionModule)
        scores = [epoch[SCORE] for epoch in module.history]
        is_best = bool(scores) and (scores[-1] == max(scores) or module.settings.keep == "last")
        # Ranks may round differently, and one that saved alone would wait for the others for ever.
        if trainer.strategy.broadcast(is_best):
            trainer.save_checkpoint(self.folder / BEST, weights_only=True)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, EmotionModule)
        if not module.history:  # Validation is off, or has not come round yet.
            trainer.save_checkpoint(self.folder / BEST, weights_only=True)
        trainer.save_checkpoint(self.folder / LAST, weights_only=False)


class _Sigterm(pl.Callback):
    """Takes SIGTERM back from Lightning, whose handler exits with 0 and can deadlock the ranks."""

    def on_train_start(self, *_: Any) -> None:
        interrupt_on_sigterm()


class _Progress(pl.Callback):
    """One bar for the whole run, with the latest scores."""

    bar: Any = None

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

    def on_exception(self, *_: Any) -> None:
        if self.bar is not None:  # Left open, it would be drawn again below the error.
            self.bar.close()

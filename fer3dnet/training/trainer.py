"""Lightning's trainer, set up for one run folder."""

import logging
import warnings
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.accelerators import CUDAAccelerator
from pytorch_lightning.callbacks import EarlyStopping, ProgressBar
from pytorch_lightning.plugins import TorchCheckpointIO

from fer3dnet.core.errors import InputError
from fer3dnet.core.hardware import CPU, best_device, cuda_problem, gains_from_bf16
from fer3dnet.core.parts import build_all, built_within
from fer3dnet.training.callbacks import LAST, Progress, Resumable, RunCheckpoints
from fer3dnet.training.checkpoint import BEST, read_checkpoint, write_checkpoint
from fer3dnet.training.cluster import cluster_environment, fitted_to, local_rank
from fer3dnet.training.task import SCORE

_NEEDLESS_ADVICE = (
    "does not have many workers",
    "sync_dist",
    "logging interval",
    "LeafSpec",
    "available but not used",
    "`srun` command is available",
    "exists and is not empty",
    "will not be reloaded",
    "but have no logger configured",
    "wandb run already in progress",
)

log = logging.getLogger(__name__)


def make_trainer(
    options: dict[str, Any], folder: Path, callbacks: Any, keep_best: bool, seed: int
) -> pl.Trainer:
    """Build a trainer. It has no loggers until the run has claimed its folder.

    Args:
        options: The `trainer` settings, in which precision may also be `auto`.
        folder: Where the checkpoints go.
        callbacks: The configs of the `callbacks` group.
        keep_best: Whether best.ckpt holds the best weights, and not the last. They are the best by
            the score that early stopping watches, or else by balanced accuracy on validation.
        seed: Of dropout.
    """
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    for advice in _NEEDLESS_ADVICE:
        warnings.filterwarnings("ignore", f".*{advice}")
    environment = cluster_environment()
    options = {name: value for name, value in options.items() if name != "logger"}
    listed = [callbacks, options.pop("callbacks", None)]
    own = str(folder / "checkpoints")  # Where a user's best.ckpt or last.ckpt is not the run's.
    callbacks = [each for group in listed for each in build_all(group, "callbacks", dirpath=own)]
    shows = options.get("enable_progress_bar", log.isEnabledFor(logging.INFO))
    if shows and not any(isinstance(each, ProgressBar) for each in callbacks):
        callbacks.append(Progress())
    watched = ((each.monitor, each.mode) for each in callbacks if isinstance(each, EarlyStopping))
    monitor, mode = next(watched, (SCORE, "max"))
    callbacks += [Resumable(seed), RunCheckpoints(folder, monitor if keep_best else None, mode)]
    plugins = [_CheckpointFiles(), *filter(None, [environment])]
    plugins += build_all(options.pop("plugins", None), "trainer.plugins")
    options = {
        "default_root_dir": folder,
        "logger": False,
        "callbacks": callbacks,
        "plugins": plugins,
        "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        **fitted_to(environment, built_within(options, "trainer")),
    }
    limits = [options.get(name) for name in ("max_steps", "max_epochs")]
    if 0 in limits or set(limits) <= {-1, None}:
        raise InputError("trainer.max_steps or trainer.max_epochs must be a positive number")
    try:
        device = _device(options, local_rank(environment))
        if options["precision"] == "auto":
            options["precision"] = "bf16-mixed" if device and gains_from_bf16(device) else "32-true"
        if device == CPU and str(options["precision"]) in ("16", "16-mixed"):
            raise InputError(
                "on a CPU, Lightning has no trainer.precision=16-mixed; give bf16-mixed"
            )
        if device:
            options["accelerator"] = device.type
        return pl.Trainer(**options)
    except InputError:
        raise
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise InputError(f"Lightning does not accept the trainer settings: {error}") from None


def fit(
    trainer: pl.Trainer,
    task: pl.LightningModule,
    data: pl.LightningDataModule,
    folder: Path,
    last: Path | None,
) -> None:
    """Train, from the folder's `last` checkpoint if it has one."""
    if last:
        log.info("Resuming from %s", last)
    device = trainer.strategy.root_device
    devices = f"{trainer.world_size} {device.type} devices" if trainer.world_size > 1 else device
    log.info("Training in %s on %s, at %s precision", folder, devices, trainer.precision)
    try:
        trainer.fit(task, datamodule=data, ckpt_path=last, weights_only=True)
    except SystemExit as stop:  # Lightning answers an interrupt by exiting without a word.
        raise stop.__context__ or stop from None
    except MisconfigurationException as error:
        raise InputError(f"Lightning does not accept the settings: {error}") from None


def last_checkpoint(folder: Path) -> Path | None:
    """Return what to resume from. Refuse now what would fail the run, or its scoring later."""
    if not (folder / LAST).exists():
        return None
    for path in filter(Path.exists, [folder / LAST, folder / BEST]):
        try:
            read_checkpoint(path)
        except InputError as error:
            raise InputError(f"{error}; restore it, or delete {LAST} to train afresh") from None
    return folder / LAST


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

"""The callbacks that every `fer3dnet train` has."""

import logging
import sys
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint, TQDMProgressBar
from pytorch_lightning.callbacks.progress.tqdm_progress import Tqdm

from fer3dnet.core.signals import interrupt_on_sigterm
from fer3dnet.training.task import SCORE
from fer3dnet.training.tracking import tell

log = logging.getLogger(__name__)


class RunCheckpoint(ModelCheckpoint):
    """One file of a run's folder, which keeps no path, so that the folder may move."""

    def __init__(self, path: Path, monitor: str | None, weights_only: bool) -> None:
        super().__init__(
            path.parent,
            path.stem,
            monitor,
            mode="max",
            save_weights_only=weights_only,
            save_on_train_epoch_end=not monitor,  # The best is saved when it is scored.
            enable_version_counter=False,
        )
        self.path = path

    @property
    def state_key(self) -> str:
        """Tell the files' callbacks apart."""
        return self.path.name

    def state_dict(self) -> dict[str, Any]:
        """Store nothing, since the task's history says which score is the best."""
        return {}

    def on_train_start(self, trainer: pl.Trainer, task: Any) -> None:
        """Keep an interrupted run's best weights until they are beaten."""
        super().on_train_start(trainer, task)
        if self.monitor and task.history and self.path.exists():
            self.best_model_path = self.kth_best_model_path = str(self.path)
            self.kth_value = torch.tensor(max(epoch[SCORE] for epoch in task.history))
            self.best_k_models = {str(self.path): self.kth_value}

    def on_train_epoch_end(self, trainer: pl.Trainer, task: Any) -> None:
        """Save the latest weights as long as there is no score to choose by."""
        super().on_train_epoch_end(trainer, task)
        if self.monitor and not task.history:
            trainer.save_checkpoint(self.path, self.save_weights_only)


class Progress(TQDMProgressBar):
    """Lightning's bar on a terminal, and a line for each epoch in a log file."""

    def init_train_tqdm(self) -> Tqdm:
        """Return the bar, on standard error with our other messages."""
        is_hidden = self.is_disabled or not sys.stderr.isatty()
        return Tqdm(file=sys.stderr, dynamic_ncols=True, mininterval=0.2, disable=is_hidden)

    def init_validation_tqdm(self) -> Tqdm:
        """Validation is over in a moment."""
        return Tqdm(disable=True)

    def on_train_epoch_start(self, trainer: pl.Trainer, *arguments: Any) -> None:
        """Say how many epochs there are."""
        super().on_train_epoch_start(trainer, *arguments)
        self.train_progress_bar.set_description(_epoch(trainer))

    def on_train_epoch_end(self, trainer: pl.Trainer, task: pl.LightningModule) -> None:
        """Show the scores."""
        super().on_train_epoch_end(trainer, task)
        if self.train_progress_bar.disable:
            scores = (
                f", {name} {value:.3f}" for name, value in self.get_metrics(trainer, task).items()
            )
            log.info("%s%s", _epoch(trainer), "".join(scores))

    def on_train_batch_end(self, trainer: pl.Trainer, task: Any, *_: Any) -> None:
        """Draw at tqdm's pace. Lightning draws every step, waiting for the device each time."""
        if self.train_progress_bar.update():
            self.train_progress_bar.set_postfix(self.get_metrics(trainer, task), refresh=False)

    def get_metrics(self, trainer: pl.Trainer, task: pl.LightningModule) -> dict[str, Any]:
        """Leave out the logger's version."""
        return {k: v for k, v in super().get_metrics(trainer, task).items() if k != "v_num"}

    def on_exception(self, *_: Any) -> None:
        """Left open, the bar would be drawn again below the error."""
        if self._train_progress_bar is not None:
            self._train_progress_bar.close()


def _epoch(trainer: pl.Trainer) -> str:
    steps = -(-trainer.num_training_batches // trainer.accumulate_grad_batches)
    epochs = -(-trainer.estimated_stepping_batches // steps)
    return f"Epoch {trainer.current_epoch + 1} of {epochs:.0f}"


class Resumable(pl.Callback):
    """Lets a run be stopped, and go on as if it had not been."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_start(self, trainer: pl.Trainer, task: Any) -> None:
        """Take SIGTERM back from Lightning, which exits with 0 and can deadlock the ranks."""
        interrupt_on_sigterm()
        tell(trainer.loggers, "log_history", task.history)

    def on_train_epoch_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        """Seed dropout from the epoch."""
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)))

"""The callbacks that every `fer3dnet train` has."""

import logging
import operator
import sys
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint, TQDMProgressBar
from pytorch_lightning.callbacks.progress.tqdm_progress import Tqdm

from fer3dnet.core.signals import interrupt_on_sigterm
from fer3dnet.training.checkpoint import BEST
from fer3dnet.training.task import SCORE
from fer3dnet.training.tracking import tell

LAST = "last.ckpt"

log = logging.getLogger(__name__)


class RunCheckpoints(Checkpoint):
    """Writes best.ckpt and last.ckpt. Its state holds no path, so that the folder may move.

    Attributes:
        monitor: The logged score that chooses best.ckpt. With None, that holds the last weights.
        mode: Whether the `min` or the `max` is best.
        best: The score of the weights in best.ckpt.
    """

    def __init__(self, folder: Path, monitor: str | None, mode: str) -> None:
        self.folder, self.monitor, self.mode = folder, monitor, mode
        self.best: float | None = None

    def state_dict(self) -> dict[str, Any]:
        """Return the score to beat."""
        return {"monitor": self.monitor, "mode": self.mode, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Keep an interrupted run's best weights until they are beaten."""
        self.monitor, self.mode = state_dict["monitor"], state_dict["mode"]
        self.best = state_dict["best"] if (self.folder / BEST).exists() else None

    def on_load_checkpoint(self, _: pl.Trainer, task: Any, checkpoint: dict[str, Any]) -> None:
        """Up to 0.4.0 there was no state, and the best had the highest balanced accuracy."""
        if self.monitor and task.history:
            best = torch.tensor([epoch[SCORE] for epoch in task.history]).max().item()
            state = {"monitor": SCORE, "mode": "max", "best": best}
            checkpoint["callbacks"].setdefault(self.state_key, state)

    def on_validation_end(self, trainer: pl.Trainer, _: Any) -> None:
        """Save weights that are better than any before."""
        if self.monitor in trainer.callback_metrics and not trainer.sanity_checking:
            score = trainer.strategy.broadcast(trainer.callback_metrics[self.monitor].item())
            beats = operator.gt if self.mode == "max" else operator.lt
            if self.best is None or beats(score, self.best):
                self.best = score
                trainer.save_checkpoint(self.folder / BEST, weights_only=True)

    def on_train_epoch_end(self, trainer: pl.Trainer, task: Any) -> None:
        """Save last.ckpt last, so that whatever it tells of is already on disk."""
        self.on_validation_end(trainer, task)  # A user's own score may be logged only now.
        if self.best is None:
            trainer.save_checkpoint(self.folder / BEST, weights_only=True)
        trainer.save_checkpoint(self.folder / LAST, weights_only=False)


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

    def on_save_checkpoint(self, trainer: pl.Trainer, _: Any, checkpoint: dict[str, Any]) -> None:
        """Note whether any callback has ended the training."""
        checkpoint["stopped"] = trainer.should_stop and trainer.global_step != trainer.max_steps

    def on_load_checkpoint(self, trainer: pl.Trainer, _: Any, checkpoint: dict[str, Any]) -> None:
        """Train no further if one has."""
        trainer.should_stop = checkpoint.get("stopped", False)

    def on_fit_start(self, trainer: pl.Trainer, task: Any) -> None:
        """Give the loggers the earlier curves, even if only the scoring is left to do."""
        tell(trainer.loggers, "log_history", task.history)

    def on_train_start(self, *_: Any) -> None:
        """Take SIGTERM back from Lightning, which exits with 0 and can deadlock the ranks."""
        interrupt_on_sigterm()

    def on_train_epoch_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        """Seed dropout from the epoch."""
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)))

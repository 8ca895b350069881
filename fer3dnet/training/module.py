"""The training step, the loss and the schedule."""

import math
from dataclasses import replace
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import WandbLogger
from torch import Tensor
from torch.nn import functional

from fer3dnet.core.calibration import fitted_temperature
from fer3dnet.core.errors import InputError
from fer3dnet.evaluation.metrics import balanced_accuracy, confusion_matrix
from fer3dnet.inference.checkpoint import SECTION, Description
from fer3dnet.training.data import Batch
from fer3dnet.training.settings import TrainingSettings

SCORE = "val/balanced_accuracy"


def binary_cross_entropy_after_softmax(logits: Tensor, labels: Tensor) -> Tensor:
    """The paper's loss, from logits, so that it stays finite when a probability rounds to 1."""
    log_chances = logits.log_softmax(1)
    own = torch.eye(logits.shape[1], dtype=torch.bool, device=logits.device)
    log_others = log_chances[:, None].masked_fill(own, -math.inf).logsumexp(2)  # log(1 - p)
    return -torch.where(own[labels], log_chances, log_others).mean()


class EmotionModule(pl.LightningModule):
    """Trains a description's network.

    Attributes:
        history: The step, losses and validation score at the end of each epoch.
    """

    def __init__(self, description: Description, settings: TrainingSettings, seed: int) -> None:
        super().__init__()
        self.description, self.settings, self.seed = description, settings, seed
        self.network = description.network(download=True)
        opinions = self.network.opinions
        self.opinions = torch.compile(opinions) if settings.compile else opinions
        self.history: list[dict[str, float]] = []
        self._losses: list[Tensor] = []
        self._validated: list[tuple[Tensor, Tensor]] = []

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the mean loss of (B, classes) logits."""
        if self.settings.loss == "binary":
            return binary_cross_entropy_after_softmax(logits, labels)
        smoothing = self.settings.label_smoothing
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing)

    def configure_optimizers(self) -> Any:
        """Use AdamW, warming up and then decaying to zero at the last step."""
        total = self.trainer.estimated_stepping_batches
        warm_up = max(1, self.settings.warm_up * total)
        optimiser = torch.optim.AdamW(
            self.parameters(),
            self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            fused=not self.trainer.gradient_clip_val,  # Lightning cannot clip for the fused one.
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: min((step + 1) / warm_up, (1 + math.cos(math.pi * step / total)) / 2),
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_epoch_start(self) -> None:
        """Seed dropout from the epoch, so that a resumed run draws what it would have drawn."""
        torch.manual_seed(hash((self.seed, self.current_epoch, self.global_rank)))

    def training_step(self, batch: Batch, _: int) -> Tensor:
        """Return the loss, without waiting for the device."""
        opinions = self.opinions(batch["image"]).float()
        loss = self.loss(opinions.flatten(0, 1), batch["label"].repeat(len(opinions)))
        self._losses.append(loss.detach())
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        """Have Lightning validate after the last step, even in the middle of an epoch."""
        if self.global_step == self.trainer.max_steps:
            self.trainer.should_stop = True

    def validation_step(self, batch: Batch, _: int) -> None:
        """Keep the logits."""
        self._validated.append((self.network(batch["image"]).float(), batch["label"]))

    def on_validation_epoch_end(self) -> None:
        """Score the epoch."""
        logits, labels = (torch.cat(parts).cpu() for parts in zip(*self._validated, strict=True))
        self._validated.clear()
        if not self.trainer.strategy.reduce_boolean_decision(bool(logits.isfinite().all())):
            raise InputError("training diverged; lower training.learning_rate")
        if self.settings.calibrate:
            temperature = fitted_temperature(logits.numpy(), labels.numpy())
            self.description = replace(self.description, temperature=temperature)
        confusion = confusion_matrix(labels.numpy(), logits.argmax(1).numpy(), logits.shape[1])
        scores = {
            SCORE: float(balanced_accuracy(confusion)),
            "val/loss": self.loss(logits, labels).item(),
        }
        if self._losses:
            scores["train/loss"] = torch.stack(self._losses).mean().item()
            self.history.append({"step": self.global_step, **scores})
            self._losses.clear()
        self.log_dict(scores)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add all that prediction and resuming need."""
        checkpoint[SECTION], checkpoint["history"] = self.description.plain(), self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Take up the curves of the interrupted run."""
        self.history = checkpoint["history"]
        # W&B cannot append to an offline run, so its new files must hold the whole curves.
        if isinstance(self.logger, WandbLogger) and self.logger.experiment.offline:
            for epoch in self.history:
                scores = dict(epoch)
                step = int(scores.pop("step")) - 1  # Lightning numbers steps from 0.
                self.logger.log_metrics(scores, step)

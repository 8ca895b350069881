"""The training step, the optimiser, the scores and the calibration."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from torchmetrics.functional.classification import multiclass_stat_scores

from fer3dnet.core.calibration import fitted_temperature
from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import call
from fer3dnet.training.checkpoint import SECTION, Description, stored_description
from fer3dnet.training.data import FaceDataModule
from fer3dnet.training.losses import Loss
from fer3dnet.training.reloading import with_model
from fer3dnet.training.resuming import catch_up_plateau, start_at_next_epoch, stopped_early
from fer3dnet.training.schedule import warm_up_cosine

SCORE = "val/balanced_accuracy"
# Strong decay, since a few dozen people are soon learnt by heart.
ADAMW = partial(torch.optim.AdamW, lr=2e-3, weight_decay=2.0)
_CURVE_POINTS = 30  # Of each epoch's training loss, for the report.


class ExpressionTask(pl.LightningModule):
    """Trains any model that maps a batch's `input` to logits.

    If the model has `member_logits`, giving (members, B, classes), each member learns alone.

    Attributes:
        description: What its checkpoints hold beside the weights, once it has met its data.
        history: The step, losses and validation score at the end of each epoch.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Loss | None = None,
        optimizer: Callable[..., Optimizer] = ADAMW,
        scheduler: Callable[..., LRScheduler] | None = warm_up_cosine,
        calibrate: bool = True,
        compiled: bool = False,
        rate_factor: float = 1,
    ) -> None:
        """Set up the task. The defaults are those of the default recipe.

        Args:
            model: Any network.
            loss: Of logits and labels. By default cross-entropy, with label smoothing of 0.1.
            optimizer: Is called with the parameters, such as `partial(SGD, lr=0.1)`.
            scheduler: Is called with the optimiser, and with `total_steps` or `T_max` if it takes
                one. It steps after every batch.
            calibrate: Whether to fit the probabilities' temperature on validation.
            compiled: Whether to use `torch.compile`.
            rate_factor: Multiplies the learning rate, as for fine-tuning.
        """
        super().__init__()
        self.model = model
        self.loss = nn.CrossEntropyLoss(label_smoothing=0.1) if loss is None else loss
        self.optimizer, self.scheduler, self.rate_factor = optimizer, scheduler, rate_factor
        self.calibrate = calibrate
        members = getattr(model, "member_logits", model.__call__)
        self._members = torch.compile(members) if compiled else members
        self.description: Description | None = None
        self.history: list[dict[str, Any]] = []
        self._losses: list[Tensor] = []
        self._answers: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        self._failed: dict[str, list[int]] = {}

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the (B, classes) logits."""
        return self.model(inputs)

    def setup(self, stage: str) -> None:
        """Learn from the data module what a checkpoint needs, and check that one will open."""
        if data := self._data():
            if self.description:
                self._follow(data, self.description)
            if stage == "fit" or not self.description:
                self.description = with_model(data.describe(), self.model)

    def configure_optimizers(self) -> Any:
        """Build the optimiser and the schedule."""
        # Fused optimisers are faster, but Lightning cannot clip gradients for them.
        fused = not self.trainer.gradient_clip_val
        optimizer = _made("optimizer", self.optimizer, self.parameters(), fused=fused)
        for group in optimizer.param_groups:
            group["lr"] *= self.rate_factor
        if not self.scheduler:
            return optimizer
        total = int(self.trainer.estimated_stepping_batches)
        scheduler = _made("scheduler", self.scheduler, optimizer, total_steps=total, T_max=total)
        on_plateau = isinstance(scheduler, ReduceLROnPlateau)
        when = {"monitor": "val/loss"} if on_plateau else {"interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, **when}}

    def on_fit_start(self) -> None:
        """Train no further if the checkpoint is of a run that stopped early."""
        self.trainer.should_stop |= stopped_early(self.trainer)

    def on_train_start(self) -> None:
        """Finish resuming, now that the schedule is restored and the model is on its device."""
        catch_up_plateau(self.trainer, self.history)
        self._losses = [loss.to(self.device) for loss in self._losses]

    def training_step(self, batch: dict[str, Tensor], _: int) -> Tensor:
        """Return the loss, without waiting for the device."""
        logits, labels = self._members(batch["input"]).float().flatten(0, -2), batch["label"]
        loss = self.loss(logits, labels.repeat(len(logits) // len(labels)))
        self._losses.append(loss.detach())
        if (self.global_step + 1) % max(1, self.trainer.log_every_n_steps) == 0:  # type: ignore[attr-defined]
            self.log("train/loss", loss, prog_bar=True, batch_size=len(labels))
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        """Have Lightning validate after the last step, even in the middle of an epoch."""
        if self.global_step == self.trainer.max_steps:
            self.trainer.should_stop = True

    def validation_step(self, batch: dict[str, Any], *_: int, part: str = "val") -> None:
        """Keep the logits."""
        part = batch.get("part", part)
        self._answers[part].append((self(batch["input"]).float(), batch["label"]))
        self._failed[part] = batch.get("failed", [])

    def test_step(self, batch: dict[str, Any], *_: int) -> None:
        """Keep the logits."""
        self.validation_step(batch, part="test")

    def on_validation_epoch_end(self) -> None:
        """Score the epoch, and calibrate."""
        logits, labels, scores = self._scored("val")
        if self.trainer.sanity_checking:
            return
        scores = self.trainer.strategy.broadcast(scores)  # Rounding must not divide the ranks.
        if not self.trainer.strategy.reduce_boolean_decision(bool(logits.isfinite().all())):
            raise InputError("training diverged; lower training.learning_rate")
        if self.calibrate and self.description:
            temperature = fitted_temperature(logits.cpu().numpy(), labels.cpu().numpy())
            self.description = replace(self.description, temperature=temperature)
        if self._losses:
            stretches = torch.stack(self._losses).chunk(_CURVE_POINTS)
            curve = [stretch.mean().item() for stretch in stretches]
            self.history.append({"step": self.global_step, "train/loss": curve, **scores})
            self._losses.clear()
        self.log(SCORE, scores.pop(SCORE), prog_bar=True)
        self.log_dict(scores)

    def on_test_epoch_end(self) -> None:
        """Score the test subjects, and the cross-dataset set."""
        for part in list(self._answers):
            self.log_dict(self._scored(part)[2])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add all that prediction and resuming need."""
        checkpoint["history"] = self.history
        checkpoint["losses"] = torch.tensor(self._losses)  # Since the last validation.
        if self.description:
            checkpoint[SECTION] = self.description.plain()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Take up the curves, the inputs' scale and the temperature of the earlier run."""
        self.history = checkpoint.get("history", [])
        self._losses = list(checkpoint.get("losses", ()))
        if self._trainer and self.trainer.state.fn == "fit" and "loops" in checkpoint:
            start_at_next_epoch(self.trainer, checkpoint)
        if (data := self._data()) and self.description and SECTION in checkpoint:
            stored = stored_description(checkpoint[SECTION], data.encoder)
            self._follow(data, stored)
            own = {"model": self.description.model, "temperature": stored.temperature}
            self.description = replace(data.describe(), **own)  # type: ignore[arg-type]

    def _data(self) -> FaceDataModule | None:
        data = getattr(self._trainer, "datamodule", None)
        return data if isinstance(data, FaceDataModule) else None

    def _follow(self, data: FaceDataModule, earlier: Description) -> None:
        if earlier.classes != data.classes:
            raise InputError(
                f"the model has learnt {earlier.classes}, and the data has {data.classes}"
            )
        data.follow(earlier)

    def _scored(self, part: str) -> tuple[Tensor, Tensor, dict[str, float]]:
        """Return a part's logits, labels and scores. A scan that failed is a wrong answer."""
        logits, labels = (torch.cat(each) for each in zip(*self._answers.pop(part), strict=True))
        classes = logits.shape[1]
        counts = multiclass_stat_scores(logits.argmax(1), labels, classes, average=None).cpu()
        failed = torch.tensor(self._failed[part], dtype=torch.long).bincount(minlength=classes)
        right, total = counts[:, 0].double(), counts[:, 4] + failed
        return logits, labels, {
            f"{part}/balanced_accuracy": (right / total)[total > 0].mean().item(),
            f"{part}/accuracy": (right.sum() / total.sum()).item(),
            f"{part}/loss": self.loss(logits, labels).item(),
        }  # fmt: skip


def _made(group: str, factory: Callable[..., Any], given: Any, **offers: Any) -> Any:
    try:
        return call(factory, given, **offers)
    except (TypeError, ValueError) as error:
        raise InputError(f"{group}: it cannot be built: {error}") from None

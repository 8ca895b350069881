"""A run's loggers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, validate_call
from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.loggers.logger import DummyLogger

from fer3dnet.core.errors import InputError
from fer3dnet.core.home import cache_folder
from fer3dnet.core.parts import build_all

_STEP = "trainer/global_step"


class WeightsAndBiases(WandbLogger):
    """One W&B run for each training, which stays on this machine unless `mode` is `online`."""

    @validate_call(config=ConfigDict(extra="forbid"))
    def __init__(
        self,
        save_dir: str,
        mode: Literal["offline", "online", "disabled"] = "offline",
        project: str = "fer3dnet",
        entity: str | None = None,
        group: str | None = None,
        images: bool = False,
        resume: bool = False,
    ) -> None:
        """Open a run, or with `resume` the folder's latest. Only with `images` is a face sent."""
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # Offline, it would still call its makers.
        if "WANDB_CACHE_DIR" not in os.environ:
            os.environ["WANDB_CACHE_DIR"] = str(cache_folder("wandb"))
        # It stages tables there until they are sent, and its own choice may be read-only.
        os.environ["WANDB_DATA_DIR"] = str(Path(save_dir, "wandb"))
        import wandb

        earlier = _latest_id(Path(save_dir)) if resume else None
        try:
            run = wandb.init(
                project=project,
                entity=entity,
                group=group,
                name=Path(save_dir).name,
                id=earlier,
                resume="allow" if earlier else None,
                dir=save_dir,
                mode=mode,
                settings=wandb.Settings(quiet=True, silent=mode != "online", console="off"),
            )
        except wandb.Error as error:
            raise InputError(f"Weights & Biases could not start: {error}") from None
        # Lightning does this only for a run that it has opened itself.
        run.define_metric(_STEP)
        run.define_metric("*", step_metric=_STEP, step_sync=True)
        super().__init__(experiment=run)
        self.images = images

    def log_history(self, history: Sequence[Mapping[str, Any]]) -> None:
        """W&B cannot append to an offline run, so a resumed one's new files get the old curves."""
        for epoch in history if self.experiment.offline else ():
            scores = {**epoch, "train/loss": epoch["train/loss"][-1]}
            self.log_metrics(scores, scores.pop("step") - 1)  # Lightning numbers steps from 0.

    def log_confusion(self, part: str, truths: list[int], said: list[int], classes: Any) -> None:
        """Log a part's confusion matrix."""
        import wandb

        matrix = wandb.plot.confusion_matrix(y_true=truths, preds=said, class_names=classes)
        self.experiment.log({f"{part}/confusion": matrix})

    def log_faces(self, picture: Path) -> None:
        """Log the picture of faces, if that was asked for."""
        import wandb

        if self.images and picture.exists():
            self.experiment.log({"trios": wandb.Image(str(picture))})

    def close(self, failed: bool) -> None:
        """End the run."""
        self.experiment.finish(int(failed))


def tell(loggers: Sequence[Logger], method: str, *arguments: Any) -> None:
    """Call a method of every logger that has it."""
    for logger in loggers:
        if hasattr(type(logger), method):
            getattr(logger, method)(*arguments)


@contextmanager
def opened_loggers(
    groups: Sequence[Any], folder: Path, resume: bool, writes: bool
) -> Iterator[list[Logger]]:
    """Build groups of loggers in a run's folder, and close them, as failed if the block raises."""
    if not writes:  # A callback such as lr_monitor runs on every rank, and insists on a logger.
        yield [DummyLogger()] if any(groups) else []
        return
    offers = {"save_dir": str(folder), "resume": resume}
    loggers = [each for group in groups for each in build_all(group, "logger", **offers)]
    with ExitStack() as stack:
        stack.push(lambda error, *_: tell(loggers, "close", bool(error)))
        stack.push(lambda error, *_: tell(loggers, "finalize", "failed" if error else "success"))
        yield loggers


def _latest_id(folder: Path) -> str | None:
    """W&B keeps each sitting of a run in wandb/[offline-]run-TIME-ID/run-ID.wandb."""
    files = folder.glob("wandb/*run-*/run-*.wandb")
    latest = max(files, key=lambda file: file.parent.name.removeprefix("offline-"), default=None)
    return latest.stem.removeprefix("run-") if latest else None

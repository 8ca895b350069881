"""One Weights & Biases run for each training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from fer3dnet.core.errors import InputError
from fer3dnet.evaluation.results import Result
from fer3dnet.training.settings import LoggerSettings


class Tracker:
    """Sends numbers to a W&B run, or nowhere if `run` is None."""

    def __init__(self, run: Any, images: bool) -> None:
        self.run, self.images = run, images

    def loggers(self) -> list[Logger]:
        """Return what Lightning should log its curves to."""
        return [WandbLogger(experiment=self.run)] if self.run else []

    def log_results(self, results: dict[str, Result], picture: Path) -> None:
        """Log the scores and confusion matrices, and the picture of faces only if asked to."""
        if not self.run:
            return
        import wandb

        for part, result in results.items():
            scores = {k: v for k, v in result.metrics.items() if isinstance(v, int | float)}
            matrix = wandb.plot.confusion_matrix(
                y_true=result.cases.labels.tolist(),
                preds=result.probabilities.argmax(1).tolist(),
                class_names=result.classes,
            )
            self.run.log(
                {f"{part}/{name}": v for name, v in {**scores, "confusion": matrix}.items()}
            )
        if self.images:
            self.run.log({"trios": wandb.Image(str(picture))})


@contextmanager
def tracking(
    settings: LoggerSettings, folder: Path, config: dict[str, Any], resume: bool
) -> Iterator[Tracker]:
    """Open a run, or resume the folder's latest, and close it, as failed if the block raises."""
    if settings.mode == "disabled":
        yield Tracker(None, images=False)
        return
    os.environ["WANDB_ERROR_REPORTING"] = "false"  # Offline, it would still report to its makers.
    import wandb

    earlier = _latest_id(folder) if resume else None
    try:
        run = wandb.init(
            project=settings.project,
            entity=settings.entity,
            group=settings.group,
            name=folder.name,
            id=earlier,
            resume="allow" if earlier else None,
            dir=str(folder),
            config=config,
            mode=settings.mode,
            settings=wandb.Settings(quiet=True, silent=settings.mode == "offline", console="off"),
        )
    except wandb.Error as error:
        raise InputError(f"Weights & Biases could not start: {error}") from None
    exit_code = 1
    try:  # The run's own context manager would print a traceback.
        yield Tracker(run, settings.images)
        exit_code = 0
    finally:
        run.finish(exit_code)


def _latest_id(folder: Path) -> str | None:
    """W&B keeps each sitting of a run in wandb/[offline-]run-TIME-ID/run-ID.wandb."""
    files = folder.glob("wandb/*run-*/run-*.wandb")
    latest = max(files, key=lambda file: file.parent.name.removeprefix("offline-"), default=None)
    return latest.stem.removeprefix("run-") if latest else None

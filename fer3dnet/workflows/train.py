"""`fer3dnet train`."""

import logging
import signal
from contextlib import nullcontext
from pathlib import Path

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.exceptions import SIGTERMException

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.datasets.splits import Split
from fer3dnet.headmodel.face import embedded_anchors
from fer3dnet.inference.checkpoint import BEST, Description, read_checkpoint
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.models.vgg import feature_side
from fer3dnet.reports.pictures import trios_picture
from fer3dnet.reports.results import failure_counts, pooled_metrics, summary
from fer3dnet.training.data import TrioBatches, TrioDataModule
from fer3dnet.training.module import EmotionModule
from fer3dnet.training.settings import LoggerSettings
from fer3dnet.training.tracking import tracking
from fer3dnet.training.trainer import LAST, make_trainer
from fer3dnet.workflows.evaluate import report_scores
from fer3dnet.workflows.prepare import Experiment, checked_splits, prepare_experiment, run_folder
from fer3dnet.workflows.run_folder import METRICS, read_json
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import TrainSettings

# How many training images set the network's input statistics.
SAMPLE_IMAGES = 260

log = logging.getLogger(__name__)


def train(settings: TrainSettings, in_sweep: bool = False) -> float:
    """Train, or go on training, and score the best checkpoint.

    Returns:
        The balanced accuracy on validation, the only score that a search may be given.
    """
    trainer = make_trainer(settings.trainer, settings.run_dir)
    if not trainer.is_global_zero:
        logging.getLogger("fer3dnet").setLevel(logging.ERROR)
    feature_side(settings.render.size)
    if settings.training.render_on_gpu:
        from fer3dnet.render.cuda import check_gpu

        check_gpu(settings.render, trainer.strategy.root_device)
    sets = Sets(settings)
    splits = checked_splits(sets, settings)
    if trainer.world_size > 1 and (in_sweep or len(splits) > 1):
        raise InputError(
            "a job on several devices trains once, because its other ranks rerun the command. "
            "Start one command for each setting or fold (split.only=N), or use trainer.devices=1"
        )
    if len(splits) == 1:
        return _train_once(trainer, sets, splits[0], settings)

    log.info("This protocol takes %d trainings", len(splits))
    folder = run_folder(sets, splits, settings)
    with folder.claimed():
        folds = [folder.path / f"fold-{number:03d}" for number in range(len(splits))]
        for number, (split, fold) in enumerate(zip(splits, folds, strict=True)):
            log.info("Training %d of %d", number + 1, len(splits))
            only = settings.split.model_copy(update={"only": number})
            alone = settings.model_copy(update={"run_dir": fold, "split": only})
            _train_once(make_trainer(settings.trainer, fold), sets, split, alone)
        metrics = pooled_metrics(
            [fold / "predictions.csv" for fold in folds],
            [read_json(fold / METRICS) for fold in folds],
        )
        write_json(folder.path / METRICS, metrics)
    print(f"\nAll {len(folds)} trainings together:\n{summary(metrics)}")
    return metrics["val"]["balanced_accuracy"]


def _train_once(trainer: pl.Trainer, sets: Sets, split: Split, settings: TrainSettings) -> float:
    folder, writes = run_folder(sets, [split], settings), trainer.is_global_zero
    if folder.finished:
        log.info(
            "%s has already finished.\n%s", folder.path, summary(read_json(folder.path / METRICS))
        )
    else:
        logger = settings.logger if writes else LoggerSettings(mode="disabled")
        with (
            folder.claimed() if writes else nullcontext(),
            tracking(logger, folder.path, settings.model_dump(mode="json")) as tracker,
        ):
            experiment = prepare_experiment(sets, split, settings)
            if writes:
                write_json(folder.path / "split.json", split.model_dump())
                write_bytes(
                    folder.path / "trios.png", trios_picture(experiment.faces, settings.render)
                )
            trainer.loggers = tracker.loggers()
            module = _fit(
                trainer, _describe(sets, split, experiment, settings), experiment, settings
            )
            if not writes:
                return float("nan")
            recogniser = Recogniser(
                *read_checkpoint(folder.path / BEST), trainer.strategy.root_device
            )
            training = {
                "count": len(experiment.faces.faces),
                "trios": len(experiment.faces),
                "steps": trainer.global_step,
                **failure_counts(sets.data.skipped, experiment.failures),
            }
            picture = folder.path / "trios.png"
            results = report_scores(
                folder.path, recogniser, experiment.cases, settings, training,
                history=module.history, trios=picture.read_bytes(),
            )  # fmt: skip
            tracker.log_results(results, picture)
            print(f"Trios, their means and the three channels: {picture}")
    return read_json(folder.path / METRICS)["val"]["balanced_accuracy"]


def _describe(
    sets: Sets, split: Split, experiment: Experiment, settings: TrainSettings
) -> Description:
    provenance = {
        "config": settings.model_dump(mode="json"),
        "split": split.model_dump(mode="json"),
        "traces": {"train": sets.traces(split.train), "val": sets.traces(split.val)},
    }
    faces = experiment.faces
    return Description(
        faces.classes,
        settings.model,
        settings.render,
        embedded_anchors(),
        faces.template,
        provenance,
    )


def _fit(
    trainer: pl.Trainer, description: Description, experiment: Experiment, settings: TrainSettings
) -> EmotionModule:
    torch.manual_seed(settings.seed)
    module = EmotionModule(description, settings.training, settings.seed)
    sample = TrioBatches(experiment.faces, settings.render, SAMPLE_IMAGES, settings.seed)[0]
    module.network.initialise(sample["image"])
    batches = TrioBatches(
        experiment.faces, settings.render, settings.training.batch_size, settings.seed
    )
    data = TrioDataModule(batches, experiment.cases["val"], settings.training)
    last: Path | None = settings.run_dir / LAST if (settings.run_dir / LAST).exists() else None
    if last:
        read_checkpoint(last)  # For its clear errors.
        log.info("Resuming from %s", last)
    log.info(
        "Training in %s on %s, at %s precision",
        settings.run_dir,
        trainer.strategy.root_device,
        trainer.precision,
    )
    try:
        trainer.fit(module, datamodule=data, ckpt_path=last, weights_only=True)
    except SIGTERMException:  # Lightning would exit with 0, which a scheduler takes for success.
        raise SystemExit(128 + signal.SIGTERM) from None
    return module

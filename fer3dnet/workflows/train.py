"""`fer3dnet train`."""

import logging
from contextlib import nullcontext

import pytorch_lightning as pl
import torch

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.core.hardware import using
from fer3dnet.datasets.splits import Split
from fer3dnet.evaluation.results import failure_counts
from fer3dnet.inference.checkpoint import BEST, Description
from fer3dnet.inference.loading import load_network
from fer3dnet.models.build import build_network
from fer3dnet.raster.renderer import Renderer
from fer3dnet.reports.pictures import faces_picture
from fer3dnet.synthesis.synthetic import SyntheticSet
from fer3dnet.training.data import Batches, FaceDataModule
from fer3dnet.training.module import EmotionModule
from fer3dnet.training.settings import LoggerSettings
from fer3dnet.training.tracking import Tracker, tracking
from fer3dnet.training.trainer import fit, make_trainer
from fer3dnet.workflows.prepare import Experiment, checked_splits, prepare_experiment, run_folder
from fer3dnet.workflows.scoring import score_network, write_pooled_scores, write_scores
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import TrainSettings

# How many training images set the network's input statistics.
SAMPLE_IMAGES = 260
PICTURE = "trios.png"

log = logging.getLogger(__name__)


def train(settings: TrainSettings, in_sweep: bool = False) -> float:
    """Train, or go on training, and score the best checkpoint.

    Returns:
        The balanced accuracy on validation, the only score that a search may be given.
    """
    trainer = make_trainer(settings.trainer, settings.run_dir)
    if not trainer.is_global_zero:
        logging.getLogger("fer3dnet").setLevel(logging.ERROR)
    with using(trainer.strategy.root_device):
        return _train_protocol(trainer, settings, in_sweep)


def _train_protocol(trainer: pl.Trainer, settings: TrainSettings, in_sweep: bool) -> float:
    build_network(settings.model, settings.render.shape, 2, download=True)  # For its errors.
    if settings.training.render_on_gpu:
        from fer3dnet.raster.cuda import check_gpu

        assert isinstance(settings.render, Renderer)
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
    if folder.already_done():
        return folder.validation_score()
    with folder.claimed():
        folds = [folder.path / f"fold-{number:03d}" for number in range(len(splits))]
        for number, (split, fold) in enumerate(zip(splits, folds, strict=True)):
            log.info("Training %d of %d", number + 1, len(splits))
            only = settings.split.model_copy(update={"only": number})
            alone = settings.model_copy(update={"run_dir": fold, "split": only})
            _train_once(make_trainer(settings.trainer, fold), sets, split, alone)
        write_pooled_scores(settings, folds, splits)
    return folder.validation_score()


def _train_once(trainer: pl.Trainer, sets: Sets, split: Split, settings: TrainSettings) -> float:
    folder, writes = run_folder(sets, [split], settings), trainer.is_global_zero
    if not folder.already_done():
        logger = settings.logger if writes else LoggerSettings(mode="disabled")
        config = settings.model_dump(mode="json")
        with (
            folder.claimed() if writes else nullcontext(),
            tracking(logger, folder.path, config, folder.begun) as tracker,
        ):
            experiment = prepare_experiment(sets, split, settings)
            if writes:
                write_json(folder.path / "split.json", split.model_dump())
                training = experiment.training
                picture = faces_picture(
                    training.meshes, training.template, training.stream, training.view
                )
                write_bytes(folder.path / PICTURE, picture)
            trainer.loggers = tracker.loggers()
            description = _describe(sets, split, experiment, settings)
            module = _fit(trainer, description, experiment, settings)
            if not writes:
                return float("nan")
            _score(module, experiment, sets, split, settings, tracker)
    return folder.validation_score()


def _score(
    module: EmotionModule,
    experiment: Experiment,
    sets: Sets,
    split: Split,
    settings: TrainSettings,
    tracker: Tracker,
) -> None:
    folder, trainer, meshes = settings.run_dir, module.trainer, experiment.training.meshes
    training = {
        "count": len(meshes.faces),
        "trios": len(meshes) if isinstance(meshes, SyntheticSet) else 0,
        "steps": trainer.global_step,
        **failure_counts(sets.data.skipped, experiment.training.failures),
    }
    recogniser = load_network(folder / BEST, str(trainer.strategy.root_device))
    results, mistakes = score_network(recogniser, experiment.cases)
    write_scores(
        settings, results, [split], {"train": training},
        mistakes=mistakes, history=module.history, trios=(folder / PICTURE).read_bytes(),
    )  # fmt: skip
    tracker.log_results(results, folder / PICTURE)
    print(f"Synthetic faces, and what the network is given: {folder / PICTURE}")


def _describe(
    sets: Sets, split: Split, experiment: Experiment, settings: TrainSettings
) -> Description:
    training = experiment.training
    return Description(
        training.meshes.classes,
        settings.model,
        training.view,
        training.landmark_net,
        training.template,
        sets.provenance(split),
    )


def _fit(
    trainer: pl.Trainer, description: Description, experiment: Experiment, settings: TrainSettings
) -> EmotionModule:
    torch.manual_seed(settings.seed)
    module = EmotionModule(description, settings.training, settings.seed)
    stream = experiment.training.stream
    module.network.initialise(Batches(stream, SAMPLE_IMAGES, settings.seed)[0]["image"])
    batches = Batches(stream, settings.training.batch_size, settings.seed)
    data = FaceDataModule(batches, experiment.cases["val"], settings.training)
    fit(trainer, module, data, settings.run_dir)
    return module

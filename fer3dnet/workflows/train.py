"""`fer3dnet train`."""

import logging
from contextlib import nullcontext
from functools import cache, partial

import pytorch_lightning as pl
import torch

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.core.hardware import using
from fer3dnet.core.settings import flattened
from fer3dnet.evaluation.results import Result, failure_counts
from fer3dnet.inference.loading import load_network
from fer3dnet.training.checkpoint import BEST
from fer3dnet.training.data import FaceDataModule
from fer3dnet.training.store import FaceStore
from fer3dnet.training.task import ExpressionTask
from fer3dnet.training.tracking import opened_loggers, tell
from fer3dnet.training.trainer import fit, last_checkpoint, make_trainer
from fer3dnet.workflows.experiment import Experiment
from fer3dnet.workflows.pictures import training_picture, worst_mistakes
from fer3dnet.workflows.run_folder import holds_results, read_state
from fer3dnet.workflows.scoring import score_network, write_pooled_scores, write_scores
from fer3dnet.workflows.settings import TrainSettings
from fer3dnet.workflows.side_by_side import job_count, side_by_side

PICTURE = "trios.png"

_sweep_stores: dict[str, FaceStore] = {}

log = logging.getLogger(__name__)


def train(settings: TrainSettings, in_sweep: bool = False) -> float:
    """Train, or go on training, and score the best checkpoint.

    Returns:
        The balanced accuracy on validation, the only score that a search may be given.
    """
    trainer = _trainer(settings)
    if trainer.early_stopping_callbacks:
        trainer = _trainer(settings := _keeping_best(settings))
    if not trainer.is_global_zero:
        logging.getLogger("fer3dnet").setLevel(logging.ERROR)
    with using(trainer.strategy.root_device):
        experiment = Experiment(settings, _sweep_stores if in_sweep else None)
        has_folds = len(experiment.data.splits) > 1
        has_ranks = trainer.world_size > 1 and not (has_folds and _names_gpus(trainer, settings))
        if has_ranks and (in_sweep or has_folds):
            raise InputError(
                "a job on several devices trains once, because its other ranks rerun the command. "
                "Start a command for each setting or fold (split.only=N), or train on one device"
            )
        if has_folds:
            return _train_folds(experiment, trainer)
        return _train_once(experiment, experiment.data, experiment.settings, trainer, report=True)


def _trainer(settings: TrainSettings, gpu: int | None = None) -> pl.Trainer:
    options = settings.trainer | ({} if gpu is None else {"devices": [gpu]})
    keep_best = settings.training.keep == "best"
    return make_trainer(options, settings.run_dir, settings.callbacks, keep_best, settings.seed)


def _keeping_best(settings: TrainSettings) -> TrainSettings:
    """Early stopping trains on past the best weights, so they are the ones to keep by default."""
    if "training.keep" in settings.given:
        return settings
    keep, stored = "best", read_state(settings.run_dir)
    was_given = any("training.keep=" in word for word in stored.get("overrides", ()))
    if holds_results(settings.run_dir) and not was_given:
        # A run that 0.4.0 began kept the last, and goes on so, as its best weights are gone.
        keep = flattened(stored).get("identity.training.keep", keep)
    training = settings.training.model_copy(update={"keep": keep})
    return settings.model_copy(update={"training": training})


def _names_gpus(trainer: pl.Trainer, settings: TrainSettings) -> bool:
    """Say whether the devices are GPUs to deal folds to, and were not meant as the ranks of one."""
    ranks = getattr(trainer.strategy, "cluster_environment", None)
    is_alone = trainer.num_nodes == 1 and not (ranks and ranks.creates_processes_externally)
    is_cuda = trainer.strategy.root_device.type == "cuda"
    return is_cuda and is_alone and settings.trainer["strategy"] == "auto"


def _fold_gpus(trainer: pl.Trainer, settings: TrainSettings) -> list[int]:
    """Return the GPUs that the user has asked for, or else all."""
    if (first := trainer.strategy.root_device).type != "cuda":
        return []
    if settings.trainer["devices"] != 1 or "trainer.devices" in settings.given:
        # Lightning's `device_ids` takes [1, 0] for [1, 1].
        return [each.index for each in getattr(trainer.strategy, "parallel_devices", [first])]
    return list(range(torch.cuda.device_count()))


def _train_folds(experiment: Experiment, trainer: pl.Trainer) -> float:
    data, settings = experiment.data, experiment.settings
    numbers, gpus = range(len(data.splits)), _fold_gpus(trainer, settings)
    jobs = min(len(numbers), settings.jobs or job_count(trainer.strategy.root_device, gpus))
    log.info("This protocol takes %d trainings, %d at a time", len(numbers), jobs)
    folder = experiment.folder(data, settings)
    if not folder.already_done():
        # Each refuses to be another run's, so that no score of other settings is pooled.
        folds = [experiment.folder(data.fold(n), _of_fold(settings, n)) for n in numbers]
        with folder.claimed():
            pending = [number for number in numbers if not folds[number].is_finished()]
            if jobs > 1:
                data.prepare_scans()  # On all cores, or the jobs would wait for each other.
                work = partial(_train_in_job, gpu=0 if gpus else None)
                side_by_side(work, settings.model_dump_json(), pending, jobs, gpus)
            for number in numbers if jobs == 1 else ():
                log.info("Training %d of %d", number + 1, len(numbers))
                _train_fold(experiment, number, gpus[0] if gpus else None)
            write_pooled_scores(settings, [fold.path for fold in folds], data.splits)
    return folder.validation_score()


def _of_fold(settings: TrainSettings, number: int) -> TrainSettings:
    only = settings.split.model_copy(update={"only": number})
    return settings.model_copy(
        update={"run_dir": settings.run_dir / f"fold-{number:03d}", "split": only}
    )


def _train_fold(experiment: Experiment, number: int, gpu: int | None) -> None:
    settings = _of_fold(experiment.settings, number)
    trainer = _trainer(settings, gpu)
    with using(trainer.strategy.root_device):
        _train_once(
            experiment, experiment.data.fold(number), settings, trainer, settings.fold_reports
        )


def _train_in_job(settings: str, number: int, gpu: int | None) -> None:
    _train_fold(_job_experiment(settings), number, gpu)


@cache
def _job_experiment(settings: str) -> Experiment:
    return Experiment(TrainSettings.model_validate_json(settings))


def _train_once(
    experiment: Experiment,
    data: FaceDataModule,
    settings: TrainSettings,
    trainer: pl.Trainer,
    report: bool,
) -> float:
    folder, writes = experiment.folder(data, settings), trainer.is_global_zero
    if folder.already_done():
        return folder.validation_score()
    if last := last_checkpoint(folder.path):  # What the faces decided then, they do not again.
        data.follow(load_network(last, "cpu", experiment.trusted).description)
    task, mixing = experiment.task(data), data.encoder.mixing_device(trainer.strategy.root_device)
    log.debug("Faces are mixed on %s", mixing)
    data.config = settings.model_dump(mode="json", exclude={"overrides"})
    loggers = [settings.logger, settings.trainer.get("logger")]
    with (
        folder.claimed() if writes else nullcontext(),
        opened_loggers(loggers, folder.path, folder.begun, writes) as trainer.loggers,
    ):
        data.setup()
        data.cases("val", "test", "cross")  # Now, so that no set fails after hours of training.
        tell(trainer.loggers, "log_hyperparams", data.config)
        if writes:
            write_json(folder.path / "split.json", data.split.model_dump())
        if writes and report:
            write_bytes(folder.path / PICTURE, training_picture(data))
        fit(trainer, task, data, folder.path, last)
        if not writes:
            return float("nan")
        _log(trainer, _score(experiment, task, data, settings, report), settings)
    return folder.validation_score()


def _score(
    experiment: Experiment,
    task: ExpressionTask,
    data: FaceDataModule,
    settings: TrainSettings,
    report: bool,
) -> dict[str, Result]:
    folder, trainer, faces = settings.run_dir, task.trainer, data.train_dataset
    training = {
        "count": len(faces.real.labels),
        "trios": len(finite.labels) if (finite := faces.finite_mixer()) else 0,
        "steps": trainer.global_step,
        "without_colour": data.store.without_colour(data.trained_on),
        **failure_counts(data.sets.data.skipped, data.failures),
    }
    recogniser = load_network(folder / BEST, str(trainer.strategy.root_device), experiment.trusted)
    cases = data.cases("val", "test", "cross")
    results, sections = score_network(recogniser, cases), {}
    if report:
        mistakes = worst_mistakes(recogniser, results, cases, data.store)
        picture = (folder / PICTURE).read_bytes()
        sections = {"mistakes": mistakes, "history": task.history, "trios": picture}
    write_scores(settings, results, [data.split], {"train": training}, report, **sections)
    if report:
        print(f"Synthetic faces, and what the network is given: {folder / PICTURE}")
    return results


def _log(trainer: pl.Trainer, results: dict[str, Result], settings: TrainSettings) -> None:
    for part, result in results.items():
        scores = {f"{part}/{k}": v for k, v in result.metrics.items() if isinstance(v, int | float)}
        tell(trainer.loggers, "log_metrics", scores, trainer.global_step)
        truths, said = result.cases.labels.tolist(), result.probabilities.argmax(1).tolist()
        tell(trainer.loggers, "log_confusion", part, truths, said, result.classes)
    tell(trainer.loggers, "log_faces", settings.run_dir / PICTURE)

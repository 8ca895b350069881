"""`fer3dnet prepare`, and the same steps for the commands that go further."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fer3dnet.core.cache import digest
from fer3dnet.datasets.cases import ImageCases, synthetic_cases
from fer3dnet.datasets.splits import Split, make_splits
from fer3dnet.raster.renderer import Renderer
from fer3dnet.synthesis.streams import RenderedStream
from fer3dnet.synthesis.synthetic import SyntheticSet, mixable_groups
from fer3dnet.workflows.faces import TrainingFaces, subjects_and_groups, training_faces
from fer3dnet.workflows.run_folder import RunFolder
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import TrainSettings

# Of each group, how many training trios stand in for validation when no subject is held out.
STAND_IN_TRIOS = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Experiment:
    """What one training needs: its synthetic faces and what it is scored on."""

    training: TrainingFaces
    cases: dict[str, ImageCases]


def checked_splits(sets: Sets, settings: TrainSettings) -> list[Split]:
    """Split the subjects, and refuse now what would otherwise fail after long work."""
    splits = make_splits(sets.data, settings.split)
    for split in splits:
        mixable_groups(*subjects_and_groups(sets.data.of_subjects(split.train).records))
    return splits


def run_folder(sets: Sets, splits: Sequence[Split], settings: TrainSettings) -> RunFolder:
    """Return the folder of a run, which is another run if any file that it reads has changed."""
    weights = sets.cache.file_digest(path) if (path := settings.landmark_weights) else None
    return RunFolder(settings, scans=sets.digest(), subjects=digest(*splits), weights=weights)


def prepare_experiment(sets: Sets, split: Split, settings: TrainSettings) -> Experiment:
    """Do all that comes before training."""
    training = training_faces(sets.data.of_subjects(split.train).records, settings, sets.cache)
    cases, faces, view = {}, training.meshes, training.view
    if settings.split.kind == "synthetic":
        assert isinstance(faces, SyntheticSet)
        assert isinstance(view, Renderer)
        faces, test = faces.divided(settings.split.train, settings.split.seed)
        stream = RenderedStream(faces, training.template.triangles, view)
        training = replace(training, meshes=faces, stream=stream)
        stand_ins = faces.draw(settings.seed, 0, STAND_IN_TRIOS * len(faces.groups))
        cases["val"] = synthetic_cases(faces, stand_ins, view, sets.data.simulated)
        cases["test"] = synthetic_cases(test, np.arange(len(test)), view, sets.data.simulated)
        log.info(
            "%s trios train and %s test, all of the same people",
            f"{len(faces):,}",
            f"{len(test):,}",
        )
    trained, chosen_on = sets.traces(split.train), sets.traces(split.val)
    for part, index, seen in (
        ("val", sets.data.of_subjects(split.val), trained),
        ("test", sets.data.of_subjects(split.test), trained + chosen_on),
        ("cross", sets.cross, trained + chosen_on),
    ):
        if index.records:
            unseen = sets.unseen(index, seen)
            cases[part] = sets.cases(part, unseen, faces.classes, view, training.landmark_net)
    return Experiment(training, cases)


def prepare(settings: TrainSettings) -> None:
    """Fill the cache, so that `train` with the same settings starts at once."""
    sets = Sets(settings)
    for split in checked_splits(sets, settings):
        experiment = prepare_experiment(sets, split, settings)
        failed = len(experiment.training.failures)
        failed += sum(len(cases.failures) for cases in experiment.cases.values())
        ready = ", ".join(f"{len(cases):,} {part}" for part, cases in experiment.cases.items())
        log.info("Ready in %s: %s; %d scans could not be used", sets.cache.folder, ready, failed)

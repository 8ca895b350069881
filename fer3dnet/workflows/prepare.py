"""`fer3dnet prepare`, and the same steps for the commands that go further."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.cases import Cases, synthetic_cases
from fer3dnet.datasets.prepare import registered_faces
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.splits import Split, make_splits
from fer3dnet.headmodel.face import embedded_anchors
from fer3dnet.headmodel.template import build_template
from fer3dnet.synthesis.synthetic import Group, SyntheticSet, mixable_groups, synthesise
from fer3dnet.workflows.run_folder import RunFolder
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import TrainSettings

# Of each group, how many training trios stand in for validation when no subject is held out.
STAND_IN_TRIOS = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Experiment:
    """What one training needs: its synthetic faces and what it is scored on."""

    faces: SyntheticSet
    failures: list[InputError]
    cases: dict[str, Cases]


def checked_splits(sets: Sets, settings: TrainSettings) -> list[Split]:
    """Split the subjects, and refuse now what would otherwise fail after long work."""
    splits = make_splits(sets.data, settings.split)
    for split in splits:
        mixable_groups(*_subjects_and_groups(sets.data.of_subjects(split.train).records))
    return splits


def run_folder(sets: Sets, splits: Sequence[Split], settings: TrainSettings) -> RunFolder:
    """Return the folder of a run, which is another run if any file that it reads has changed."""
    weights = sets.cache.file_digest(path) if (path := settings.landmark_weights) else None
    return RunFolder(settings, scans=sets.digest(), subjects=digest(*splits), weights=weights)


def synthetic_set(
    sets: Sets, split: Split, settings: TrainSettings
) -> tuple[SyntheticSet, list[InputError]]:
    """Register the training subjects' scans and pick their trios. Also returns the failures."""
    template = build_template(settings.synthesis.vertices)
    records = sets.data.of_subjects(split.train).records
    registered = registered_faces(records, template, sets.cache, settings.landmark_weights)
    if not registered.records:
        raise InputError(f"none of the {len(records)} training scans can be used")
    vertices = np.array([face.vertices for face in registered.items])
    labels = _subjects_and_groups(registered.records)
    faces = synthesise(template, vertices, *labels, settings.synthesis, sets.cache)
    log.info(
        "%s trios in %d groups, from %s scans of %d training subjects",
        f"{len(faces):,}", len(faces.groups), f"{len(vertices):,}", len(set(faces.subjects)),
    )  # fmt: skip
    return faces, registered.failures


def prepare_experiment(sets: Sets, split: Split, settings: TrainSettings) -> Experiment:
    """Do all that comes before training."""
    faces, failures = synthetic_set(sets, split, settings)
    cases, renderer = {}, settings.render
    if settings.split.kind == "synthetic":
        faces, test = faces.divided(settings.split.train, settings.split.seed)
        stand_ins = faces.draw(settings.seed, 0, STAND_IN_TRIOS * len(faces.groups))
        cases["val"] = synthetic_cases(faces, stand_ins, renderer, sets.data.simulated)
        cases["test"] = synthetic_cases(test, np.arange(len(test)), renderer, sets.data.simulated)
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
            cases[part] = sets.cases(part, unseen, faces.classes, renderer, embedded_anchors())
    return Experiment(faces, failures, cases)


def prepare(settings: TrainSettings) -> None:
    """Fill the cache, so that `train` with the same settings starts at once."""
    sets = Sets(settings)
    for split in checked_splits(sets, settings):
        experiment = prepare_experiment(sets, split, settings)
        failed = len(experiment.failures) + sum(len(c.failures) for c in experiment.cases.values())
        ready = ", ".join(f"{len(cases):,} {part}" for part, cases in experiment.cases.items())
        log.info("Ready in %s: %s; %d scans could not be used", sets.cache.folder, ready, failed)


def _subjects_and_groups(records: Sequence[Record]) -> tuple[list[str], list[Group]]:
    return [str(r.subject) for r in records], [Group(r.emotion, r.level) for r in records]

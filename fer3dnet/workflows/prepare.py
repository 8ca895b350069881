"""`fer3dnet prepare`, and the same steps for the commands that go further."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.cases import Cases, scanned_cases, synthetic_cases
from fer3dnet.datasets.index import index_dataset, pooled
from fer3dnet.datasets.prepare import aligned_surfaces, registered_faces
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.splits import Split, make_splits
from fer3dnet.headmodel.face import Anchors, embedded_anchors
from fer3dnet.headmodel.template import build_template
from fer3dnet.render.renderer import Renderer
from fer3dnet.synthesis.synthetic import Group, SyntheticSet, mixable_groups, synthesise
from fer3dnet.workflows.settings import CommonSettings, TrainSettings

# Of each group, how many training trios stand in for validation when no subject is held out.
STAND_IN_TRIOS = 50

log = logging.getLogger(__name__)


class Scans:
    """The indexed `data`, with its `pool`, and `cross` sets of a command."""

    def __init__(self, settings: CommonSettings) -> None:
        self.settings, self.cache = settings, Cache(settings.cache_dir)
        named = {f"pool.{name}": data for name, data in settings.pool.items()}
        named |= {k: v for k, v in (("data", settings.data), ("cross", settings.cross)) if v}
        indexes = {}
        # Users' own folders come first, so that a wrong path is known before any simulation.
        for name, data in sorted(named.items(), key=lambda pair: pair[1].root is None):
            indexes[name] = index_dataset(data, self.cache)
            log.info("%s: %s", name, indexes[name])
        others = {name: indexes[f"pool.{name}"] for name in settings.pool}
        self.data = pooled(indexes.get("data", Index()), others)
        self.cross = indexes.get("cross", Index())

    @cached_property
    def contents(self) -> dict[Record, str]:
        """A hash of each scan file that can be read."""
        records = self.data.records + self.cross.records
        found = thread_map(lambda r: attempt(self.cache.file_digest, r.path), records, "Reading")
        return {r: d[:16] for r, d in zip(records, found, strict=True) if isinstance(d, str)}

    def digest(self) -> str:
        """Hash the content and labels of all scans."""
        return digest([(r.subject, r.emotion, r.level, d) for r, d in self.contents.items()])

    def contents_of(self, subjects: Collection[str]) -> list[str]:
        """Return the hashes of the scans of some subjects of `data`."""
        records = self.data.of_subjects(subjects).records
        return [self.contents[record] for record in records if record in self.contents]

    def unseen(self, index: Index, seen: Collection[str]) -> Index:
        """Leave out everyone who has a scan whose content is among the `seen` hashes."""
        index, seen = replace(index), set(seen)
        repeated = {record for record in index.records if self.contents.get(record) in seen}
        people = {record.subject for record in repeated if record.subject}
        kept = [r for r in index.records if r not in repeated and r.subject not in people]
        index.keep(kept, "of subjects whom the network has seen")
        return index

    def cases(
        self, part: str, index: Index, classes: Sequence[str], renderer: Renderer, anchors: Anchors
    ) -> Cases:
        """Align the scans on which a network will be scored."""
        index = replace(index)
        index.keep([r for r in index.records if r.emotion in classes], "of untrained emotions")
        use_landmarks = self.settings.eval.landmarks == "dataset"
        aligned = aligned_surfaces(index.records, anchors, use_landmarks, self.cache)
        if not aligned.records:
            raise InputError(f"no {part} scan can be used, of {index}")
        return scanned_cases(index, aligned, classes, renderer)


@dataclass(frozen=True)
class Experiment:
    """What one training needs: its synthetic faces and what it is scored on."""

    faces: SyntheticSet
    failures: list[InputError]
    cases: dict[str, Cases]


def checked_splits(scans: Scans, settings: TrainSettings) -> list[Split]:
    """Split the subjects, and refuse now what would otherwise fail after long work."""
    splits = make_splits(scans.data, settings.split)
    for split in splits:
        mixable_groups(*_subjects_and_groups(scans.data.of_subjects(split.train).records))
    owners: dict[str, Record] = {}
    for record in filter(scans.contents.__contains__, scans.data.records + scans.cross.records):
        first = owners.setdefault(scans.contents[record], record)
        if first.path == record.path and first is not record:
            raise InputError("two sets both hold it, so their people are not apart", record.path)
    return splits


def synthetic_set(
    scans: Scans, split: Split, settings: TrainSettings
) -> tuple[SyntheticSet, list[InputError]]:
    """Register the training subjects' scans and pick their trios. Also returns the failures."""
    template, records = (
        build_template(settings.synthesis.vertices),
        scans.data.of_subjects(split.train).records,
    )
    registered = registered_faces(records, template, scans.cache, settings.landmark_weights)
    if not registered.records:
        raise InputError(f"none of the {len(records)} training scans can be used")
    vertices = np.array([face.vertices for face in registered.items])
    labels = _subjects_and_groups(registered.records)
    faces = synthesise(template, vertices, *labels, settings.synthesis, scans.cache)
    log.info(
        "%s trios in %d groups, from %s scans of %d training subjects",
        f"{len(faces):,}", len(faces.groups), f"{len(vertices):,}", len(set(faces.subjects)),
    )  # fmt: skip
    return faces, registered.failures


def prepare_experiment(scans: Scans, split: Split, settings: TrainSettings) -> Experiment:
    """Do all that comes before training."""
    faces, failures = synthetic_set(scans, split, settings)
    cases, renderer = {}, settings.render
    if settings.split.kind == "synthetic":
        faces, test = faces.divided(settings.split.train, settings.split.seed)
        stand_ins = faces.draw(settings.seed, 0, STAND_IN_TRIOS * len(faces.groups))
        cases["val"] = synthetic_cases(faces, stand_ins, renderer, scans.data.simulated)
        cases["test"] = synthetic_cases(test, np.arange(len(test)), renderer, scans.data.simulated)
        log.info(
            "%s trios train and %s test, all of the same people",
            f"{len(faces):,}",
            f"{len(test):,}",
        )
    trained, chosen_on = scans.contents_of(split.train), scans.contents_of(split.val)
    for part, index, seen in (
        ("val", scans.data.of_subjects(split.val), trained),
        ("test", scans.data.of_subjects(split.test), trained + chosen_on),
        ("cross", scans.cross, trained + chosen_on),
    ):
        if index.records:
            unseen = scans.unseen(index, seen)
            cases[part] = scans.cases(part, unseen, faces.classes, renderer, embedded_anchors())
    return Experiment(faces, failures, cases)


def prepare(settings: TrainSettings) -> None:
    """Fill the cache, so that `train` with the same settings starts at once."""
    scans = Scans(settings)
    for split in checked_splits(scans, settings):
        experiment = prepare_experiment(scans, split, settings)
        failed = len(experiment.failures) + sum(len(c.failures) for c in experiment.cases.values())
        ready = ", ".join(f"{len(cases):,} {part}" for part, cases in experiment.cases.items())
        log.info("Ready in %s: %s; %d scans could not be used", scans.cache.folder, ready, failed)


def _subjects_and_groups(records: Sequence[Record]) -> tuple[list[str], list[Group]]:
    return [str(r.subject) for r in records], [Group(r.emotion, r.level) for r in records]

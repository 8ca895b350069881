"""Dividing subjects among training, validation and test."""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.settings import Location, Settings
from fer3dnet.datasets.people import plain_name
from fer3dnet.datasets.records import Index, Record


class SplitSettings(Settings):
    """A protocol. The files in conf/split explain the settings that each kind has."""

    kind: Literal["ratio", "file", "folds", "synthetic"] = "ratio"
    seed: NonNegativeInt = 0
    train: float = Field(default=0.6, gt=0, lt=1)
    val: float = Field(default=0.15, gt=0, lt=1)
    path: Location | None = None
    folds: int = Field(default=10, ge=2)
    rounds: PositiveInt = 1
    subjects: PositiveInt | None = None
    redraw: bool = False
    only: NonNegativeInt | None = None


class Split(Settings):
    """Who is trained on, who chooses the checkpoint, and who is tested."""

    train: tuple[str, ...]
    val: tuple[str, ...]
    test: tuple[str, ...]

    def spelt_as(self, subjects: Collection[str]) -> "Split":
        """Spell the names as a set does, which may store accents and spaces in another way."""
        known = {plain_name(subject): subject for subject in subjects}
        spelt = {part: [known.get(plain_name(n), n) for n in names] for part, names in self}
        return Split.model_validate(spelt)


def make_splits(index: Index, settings: SplitSettings) -> list[Split]:
    """Return the split of each training that the protocol asks for."""
    if any(record.subject is None for record in index.records):
        raise InputError(
            "the set does not say who is who, so it cannot be split without one person landing on "
            "both sides. Use data=manifest with a subject column, or give data.subject_pattern"
        )
    subjects, rng = index.subjects, np.random.default_rng(settings.seed)
    match settings.kind:
        case "synthetic":
            splits = [Split(train=tuple(subjects), val=(), test=())]
        case "file":
            splits = [_read_split(settings.path, subjects, settings.val, rng)]
        case "ratio":
            order = rng.permutation(subjects).tolist()
            count = min(round(settings.train * len(order)), len(order) - 1)
            splits = [_with_validation(order[:count], order[count:], settings.val)]
        case "folds":
            splits = _folds(subjects, settings, rng)
    if settings.only is not None:
        if settings.only >= len(splits):
            raise InputError(f"split.only must be below {len(splits)}, the number of trainings")
        splits = [splits[settings.only]]
    by_subject = defaultdict(list)
    for record in index.records:
        by_subject[record.subject].append(record)
    for split in splits:
        if len(split.train) < 3:
            raise InputError(
                f"the split leaves {len(split.train)} of {len(subjects)} subjects for training "
                f"({len(split.val)} validate and {len(split.test)} test), and three are needed"
            )
        check_trainable([record for name in split.train for record in by_subject[name]])
    return splits


def check_trainable(records: Collection[Record]) -> None:
    """Refuse training scans that do not show two classes, each on three subjects at least."""
    subjects = Counter(label for label, _ in {(r.label, r.subject) for r in records})
    if lacking := sorted(label for label, count in subjects.items() if count < 3):
        raise InputError(
            f"fewer than three training subjects have a usable scan of {', '.join(lacking)}, and "
            "mixing needs three. To leave a class out, list the others in data.only"
        )
    if len(subjects) < 2:
        raise InputError("training needs usable scans of at least two classes")


def _with_validation(training: list[str], test: list[str], share: float) -> Split:
    count = max(1, round(share * len(training)))
    train, val = sorted(training[count:]), sorted(training[:count])
    return Split(train=tuple(train), val=tuple(val), test=tuple(sorted(test)))


def _folds(subjects: list[str], settings: SplitSettings, rng: np.random.Generator) -> list[Split]:
    count = settings.subjects or len(subjects)
    if not settings.folds <= count <= len(subjects):
        raise InputError(
            f"{settings.folds} folds over {count} subjects are not possible: "
            f"the set has {len(subjects)} subjects"
        )
    splits, chosen = [], rng.permutation(subjects)[:count]
    for _ in range(settings.rounds):
        for test in np.array_split(rng.permutation(chosen), settings.folds):
            training = rng.permutation(np.setdiff1d(chosen, test)).tolist()
            splits.append(_with_validation(training, test.tolist(), settings.val))
        if settings.redraw:
            chosen = rng.permutation(subjects)[:count]
    return splits


def _read_split(
    path: Path | None, subjects: list[str], val: float, rng: np.random.Generator
) -> Split:
    class Listed(Split):
        val: tuple[str, ...] = ()

    if not path:
        raise InputError("split=file needs split.path=FILE")
    with blaming(path):
        try:
            split = Listed.model_validate_json(path.read_text("utf-8-sig")).spelt_as(subjects)
        except (ValidationError, UnicodeDecodeError):
            raise InputError("a split is JSON with lists of subjects: train, val, test") from None
        listed = Counter(split.train + split.val + split.test)
        if twice := [subject for subject, count in listed.items() if count > 1]:
            raise InputError(f"it lists {', '.join(twice)} more than once")
        if unknown := sorted(listed.keys() - subjects):
            raise InputError(f"the set has no subject {', '.join(unknown)}")
        if not split.test:
            raise InputError("it lists no test subject")
    if split.val:
        return split
    return _with_validation(rng.permutation(split.train).tolist(), list(split.test), val)

"""Dividing subjects among training, validation and test."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.settings import Location, Settings
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.spelling import plain_name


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


def make_splits(
    index: Index, settings: SplitSettings, seen: Mapping[str, Set[str]] | None = None
) -> list[Split]:
    """Return the split of each training that the protocol asks for.

    Args:
        index: The scans.
        settings: The protocol.
        seen: For `val` and `test`, the subjects who cannot be scored there, since the starting
            network has seen them. If a part has no one else, they all train and only the others
            are dealt. Otherwise the split stays, so that runs with and without a start pair up.
    """
    if any(record.subject is None for record in index.records):
        raise InputError(
            "the set does not say who is who, so it cannot be split without one person landing on "
            "both sides. Use data=manifest with a subject column, or give data.subject_pattern"
        )
    subjects = index.subjects
    splits = _dealt(subjects, settings, set())
    if seen and _unscored_part(splits, seen):
        splits = _dealt(subjects, settings, seen["test"])
        if part := _unscored_part(splits, seen):
            more = {"file": f" and to {part} in split.path", "folds": ", or lower split.folds"}
            raise InputError(
                f"init has seen {len(seen['test'])} of the {len(subjects)} subjects, which leaves "
                f"no one for {part}. Add new people to the data{more.get(settings.kind, '')}"
            )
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


def _unscored_part(splits: list[Split], seen: Mapping[str, Set[str]]) -> str | None:
    """Name a part in which some split has no one to score."""
    parts = (item for split in splits if split.val or split.test for item in split)
    return next((part for part, names in parts if part in seen and seen[part] >= {*names}), None)


def _dealt(subjects: list[str], settings: SplitSettings, seen: Set[str]) -> list[Split]:
    """Follow the protocol, but let the `seen` subjects only train."""
    rng = np.random.default_rng(settings.seed)
    match settings.kind:
        case "synthetic":
            return [Split(train=tuple(subjects), val=(), test=())]
        case "file":
            split = read_split(settings.path, subjects)
            order = rng.permutation(split.train).tolist()
            return [split if split.val else _with_val(order, split.test, settings.val, seen)]
        case "ratio":
            order = [name for name in rng.permutation(subjects).tolist() if name not in seen]
            count = min(max(1, round(settings.train * len(order))), len(order) - 1)
            return [_with_val([*order[:count], *seen], order[count:], settings.val, seen)]
        case "folds":
            return _folds(subjects, settings, rng, seen)


def _with_val(training: list[str], test: Sequence[str], share: float, seen: Set[str]) -> Split:
    new = [name for name in training if name not in seen]
    val = new[: max(1, round(share * len(new)))]
    parts = {"train": {*training} - {*val}, "val": val, "test": test}
    return Split.model_validate({part: sorted(names) for part, names in parts.items()})


def _folds(
    subjects: list[str], settings: SplitSettings, rng: np.random.Generator, seen: Set[str]
) -> list[Split]:
    count = settings.subjects or len(subjects)
    if not settings.folds <= count <= len(subjects):
        raise InputError(
            f"{settings.folds} folds over {count} subjects are not possible: "
            f"the set has {len(subjects)} subjects"
        )
    splits, chosen = [], rng.permutation(subjects)[:count]
    for _ in range(settings.rounds):
        new = chosen[[name not in seen for name in chosen]]
        for test in np.array_split(rng.permutation(new), settings.folds):
            training = rng.permutation(np.setdiff1d(chosen, test)).tolist()
            splits.append(_with_val(training, test.tolist(), settings.val, seen))
        if settings.redraw:
            chosen = rng.permutation(subjects)[:count]
    return splits


def read_split(path: Path | None, subjects: list[str]) -> Split:
    """Read the lists of a split file, of which `val` may be empty."""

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
    return split

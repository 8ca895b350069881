"""Finished runs, grouped into the repeats of each method."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.core.parts import TARGET
from fer3dnet.core.settings import differing_settings, flattened
from fer3dnet.evaluation.answers import PREDICTIONS, Answer, read_answers
from fer3dnet.evaluation.results import PARTS

# Runs that differ only in these are repeats of one method. Calibration changes no verdict.
_REPEATS = (
    *("seed", "split.seed", "split.only", "training.calibrate"),
    *("scans", "subjects", "textures", "weights"),
)
_ECHOES = ("loss.", "optimizer.", "scheduler.", "transforms.", "render.vertices")
_CONDITIONS = ("data.", "pool.", "cross.", "split.", "eval.")


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run: the settings that identify it, its metrics.json and its split.json."""

    folder: Path
    settings: Mapping[str, Any]
    metrics: Mapping[str, Any]
    split: Mapping[str, Any]
    label: str
    overrides: Sequence[str]

    @cached_property
    def method(self) -> dict[str, Any]:
        """The settings that its repeats share."""
        return {k: v for k, v in flattened(self.settings).items() if k not in _REPEATS}

    @property
    def seed(self) -> tuple[int | None, int | None]:
        """The seeds of its training and its split, which the folds of one protocol share."""
        return self.settings.get("seed"), self.settings.get("split", {}).get("seed")

    @cached_property
    def answers(self) -> dict[str, list[Answer]]:
        """By part. Without predictions.csv they come from the confusion, and name no one."""
        classes = self.metrics["classes"]
        if (self.folder / PREDICTIONS).exists():
            return read_answers(self.folder, classes)
        parts = filter(self.metrics.__contains__, PARTS)
        return {part: list(_unnamed_answers(self.metrics[part], classes)) for part in parts}

    def aliases(self, part: str) -> Iterator[tuple[Hashable, ...]]:
        """Yield, for each answer, the names by which another run may know its scan."""
        answers, is_synthetic = self.answers[part], self.metrics[part]["shares_subjects"]
        root = len(os.path.commonpath({os.path.split(answer.file)[0] for answer in answers}))
        for number, answer in enumerate(answers):
            if not answer.file:
                yield ((self.folder, part, number),)
                continue
            # Formats 1 and 2 have no `content`, but the hash of a whole set outlives a move too.
            in_set = self.settings["scans"], answer.file[root:], answer.truth, answer.level
            path = None if is_synthetic else answer.file  # A trio's name is that of its people.
            # Under another label, the same scan is another question.
            yield in_set, *((name, answer.truth) for name in (path, answer.content) if name)


def named_methods(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the repeats of each method on the same scans, and name it by what sets it apart."""
    groups: dict[int, list[Run]] = defaultdict(list)
    # A set is known by its content, as each job of a cluster may have a copy of its own.
    keys = [(_without_roots(run.method), run.settings["scans"]) for run in runs]
    for run, key in zip(runs, keys, strict=True):
        groups[keys.index(key)].append(run)
    # Repeats may be labelled more or less fully, by different releases.
    firsts = [max(each, key=lambda run: len(run.label)) for each in groups.values()]
    named: dict[str, list[Run]] = {}
    for run, each in zip(firsts, groups.values(), strict=True):
        name = _name(run, firsts)
        named[f"{name} in {run.folder}" if name in named else name] = each
    return named


def _unnamed_answers(part: Mapping[str, Any], classes: Sequence[str]) -> Iterator[Answer]:
    for (row, column), count in np.ndenumerate(part["confusion"]):
        yield from [Answer("", None, None, classes[row], classes[column])] * count
    yield from (Answer("", None, None, truth) for truth in islice(cycle(classes), part["failed"]))


def _without_roots(method: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in method.items() if not name.endswith(".root")}


def _without_echoes(names: Sequence[str], runs: Sequence[Run]) -> list[str]:
    """Drop the settings that only repeat another, as `optimizer.lr` does the learning rate."""
    values = {name: [run.method.get(name) for run in runs] for name in names}
    sources = [each for name, each in values.items() if not name.startswith(_ECHOES)]
    names = [n for n in names if n != "start" or "init" not in names]  # The hash of that file.
    return [n for n in names if not n.startswith(_ECHOES) or values[n] not in sources]


def _as_override(name: str, value: Any) -> str:
    """Write a setting, and a part by its class alone, as in `model=Compact`."""
    if name.endswith(TARGET):
        return f"{name.removesuffix(f'.{TARGET}')}={value.rpartition('.')[2]}"
    return f"{name}={value}"


def _name(run: Run, methods: Sequence[Run]) -> str:
    alike = [other for other in methods if other.label == run.label]
    within = _without_echoes(differing_settings([other.method for other in alike]), alike)
    one_set = all(other.settings["scans"] == run.settings["scans"] for other in methods)
    words = [
        _as_override(name, value)
        for name, value in (_without_roots(run.method) if one_set else run.method).items()
        if name in within
        or (
            name.startswith(_CONDITIONS)
            and any(m.method.get(name, value) != value for m in methods)
        )
    ]
    if len(alike) == len(methods) and words:
        return " ".join(words)
    # Methods of other labels differ in too much to list, so the user's own changes stand for it.
    own = [
        word
        for word in run.overrides
        if word.partition("=")[0] not in within
        and (len(methods) == 1 or any(word not in other.overrides for other in methods))
    ]
    return " ".join([run.label, *own, *words])

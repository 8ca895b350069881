"""Runs side by side, as in the paper's Table 2."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import t as student

from fer3dnet.core.arrays import Floats
from fer3dnet.core.files import csv_text
from fer3dnet.core.settings import differing_settings, flattened

Table = list[list[str]]

_SET_NAMES = {"bu3dfe": "BU-3DFE", "bu4dfe": "BU-4DFE", "bosphorus": "Bosphorus"}
# Runs that differ only in these are repeats of one method.
_REPEATS = ("seed", "split.seed", "split.only", "scans", "subjects", "textures", "weights")
_CONDITIONS = ("data.", "pool.", "cross.", "split.", "eval.")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
}


@dataclass(frozen=True)
class Run:
    """A finished training: the settings that identify it, its metrics.json and its split.json."""

    settings: Mapping[str, Any]
    metrics: Mapping[str, Any]
    split: Mapping[str, Any]
    label: str = "fer3dnet"
    overrides: Sequence[str] = ()

    @cached_property
    def method(self) -> dict[str, Any]:
        """The settings that its repeats share."""
        return {k: v for k, v in flattened(self.settings).items() if k not in _REPEATS}

    @property
    def pairing(self) -> str:
        """Equal for runs with the same scans, people and seed, whose scores can be subtracted."""
        trainings = self.metrics.get("trainings", 1)
        return repr((self.settings["scans"], self.settings.get("seed"), self.split, trainings))


def comparison_table(runs: Sequence[Run], metric: str) -> Table:
    """Return a header, and a row for each method on each set that it was tested on."""
    methods = _methods(runs)
    table = [[
        "Method", "Dataset", "Expressions", "Train:test", "Runs",
        f"{metric.replace('_', ' ').capitalize()}, %", "95% interval", "Paired difference",
    ]]  # fmt: skip
    for part in ("test", "cross"):
        scored = {label: [r for r in each if part in r.metrics] for label, each in methods.items()}
        scored = {label: each for label, each in scored.items() if each}
        reference: dict[str, float] = {}
        for label, each in scored.items():
            scores = np.array([100 * run.metrics[part][metric] for run in each])
            paired = {run.pairing: score for run, score in zip(each, scores, strict=True)}
            gaps = np.array([paired[key] - reference[key] for key in paired if key in reference])
            spread = f" ± {scores.std(ddof=1):.1f}" if len(scores) > 1 else ""
            own = each[0].metrics[part]["intervals"]
            interval = _interval(scores) or (_span(100 * np.array(own[metric])) if own else "")
            difference = f"{gaps.mean():+.1f}" if len(gaps) else "" if reference else "reference"
            table.append([
                label, *_setting(each[0], part), str(len(each)), f"{scores.mean():.1f}{spread}",
                interval, difference + (f" ({_interval(gaps)})" if len(gaps) > 1 else ""),
            ])  # fmt: skip
            reference = reference or paired
    return table


def _methods(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the repeats of each method, and name it by what tells it from the others."""
    groups: dict[int, list[Run]] = defaultdict(list)
    methods = [run.method for run in runs]
    for run in runs:
        groups[methods.index(run.method)].append(run)
    # Repeats may be labelled more or less fully, by different releases.
    firsts = [max(each, key=lambda run: len(run.label)) for each in groups.values()]
    named: dict[str, list[Run]] = defaultdict(list)
    for run, each in zip(firsts, groups.values(), strict=True):
        named[_name(run, firsts)] += each
    return named


def _name(run: Run, methods: Sequence[Run]) -> str:
    alike = [other for other in methods if other.label == run.label]
    within = differing_settings([other.method for other in alike])
    words = [
        f"{name}={value}"
        for name, value in run.method.items()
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


def _setting(run: Run, part: str) -> list[str]:
    scores, data = run.metrics[part], run.settings["data" if part == "test" else "cross"]
    name = _SET_NAMES.get(data["kind"], data["kind"])
    name = f"simulated, {name} layout" if scores["simulated"] else name
    trained = len(run.split["train"]) + len(run.split["val"])
    share = round(100 * trained / (trained + len(run.split["test"]))) if part == "test" else 0
    if scores["shares_subjects"]:
        name, share = (
            f"{name}: synthetic faces, SHARED SUBJECTS",
            round(100 * run.settings["split"]["train"]),
        )
    return [name, f"{len(run.metrics['classes'])}E", f"{share}:{100 - share}"]


def _interval(values: Floats) -> str:
    """Student's interval for the mean, or nothing for a single value."""
    if len(values) < 2:
        return ""
    half = student.ppf(0.975, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    return _span(values.mean() + np.array([-half, half]))


def _span(ends: Floats) -> str:
    return f"{ends[0]:.1f} to {ends[1]:.1f}"


def as_markdown(table: Table) -> str:
    """Write a table in Markdown."""
    rows = [[re.sub(r"([\\|<>*`\[\]])", r"\\\1", cell) for cell in row] for row in table]
    rows.insert(1, ["---"] * len(table[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(table: Table) -> str:
    """Write a table as a LaTeX tabular."""
    header, *rows = (
        " & ".join(c.translate(str.maketrans(_LATEX)) for c in row) + r" \\" for row in table
    )
    lines = [rf"\begin{{tabular}}{{{'l' * len(table[0])}}}", r"\hline", header, r"\hline", *rows]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


TABLE_FORMATS = {".md": as_markdown, ".csv": csv_text, ".tex": as_latex}

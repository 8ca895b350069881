"""Methods side by side, as in the paper's Table 2."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.evaluation.answers import numbered, outcomes_of
from fer3dnet.evaluation.intervals import (
    Difference,
    Estimate,
    Outcomes,
    estimate_score,
    paired_difference,
)
from fer3dnet.evaluation.metrics import SCORES, Score, confusion_matrix
from fer3dnet.evaluation.results import all_left_out, describe_interval, describe_left_out
from fer3dnet.evaluation.runs import Run, named_methods
from fer3dnet.reports.tables import Table

_SET_NAMES = {"bu3dfe": "BU-3DFE", "bu4dfe": "BU-4DFE", "bosphorus": "Bosphorus"}


@dataclass(eq=False)
class Row:
    """A method on one set.

    Attributes:
        part: Whether the set is its `test` or its `cross`.
        std: Of the seeds' own scores, if there are several.
        reference: The earlier row from which `difference` is taken; None if it is a reference.
    """

    method: str
    part: str
    runs: Sequence[Run]
    outcomes: Outcomes
    estimate: Estimate
    std: float | None
    reference: "Row | None" = None
    difference: Difference | None = None

    @property
    def subjects(self) -> int:
        """How many named people it covers."""
        return len({*self.outcomes.people.tolist()} - {-1})

    @property
    def failed(self) -> int:
        """How many of its answers are failures."""
        return int(np.sum(self.outcomes.predicted == self.outcomes.classes))

    @property
    def left_out(self) -> dict[str, Any]:
        """The scans, people and classes that its runs did not score."""
        return all_left_out([run.metrics[self.part] for run in self.runs])


def compared(runs: Sequence[Run], metric: str) -> list[Row]:
    """Return a row for each method on each set, paired with the first that shares scans with it."""
    score, methods = SCORES[metric], named_methods(runs)
    groups = {
        (name, part): tested
        for part in ("test", "cross")
        for name, each in methods.items()
        if (tested := [run for run in each if part in run.answers])
    }
    rows: list[Row] = []
    for (name, part), outcomes in zip(groups, _outcomes(groups), strict=True):
        estimate, std = estimate_score(outcomes, score), _std_of_seeds(outcomes, score)
        row = Row(name, part, groups[name, part], outcomes, estimate, std)
        references = [other for other in rows if not other.reference and other.method != name]
        for other in sorted(references, key=lambda other: other.part != part):
            if difference := paired_difference(outcomes, other.outcomes, score):
                row.reference, row.difference = other, difference
                break
        rows.append(row)
    return rows


def text_table(rows: Sequence[Row], metric: str) -> Table:
    """Lay the rows out for people, under a header."""
    table = [[
        "Method", "Dataset", "Expressions", "Train:test", "Runs", _title(metric), "95% interval",
        "Paired difference", "p", "Subjects", "Answers", "Failed", "Left out",
    ]]  # fmt: skip
    for row in rows:
        dataset, classes, share = _setting(row)
        value, interval = row.estimate
        table.append([
            row.method, dataset, f"{classes}E", f"{share}:{100 - share}", str(len(row.runs)),
            f"{100 * value:.1f}" + ("" if row.std is None else f" ± {100 * row.std:.1f}"),
            describe_interval(interval) if interval else "",
            *_describe_difference(row, rows),
            str(row.subjects or ""), f"{len(row.outcomes.scans):,}", f"{row.failed:,}",
            describe_left_out(row.left_out) if row.left_out["scans"] else "0",
        ])  # fmt: skip
    return table


def number_table(rows: Sequence[Row], metric: str) -> list[list[object]]:
    """Lay the rows out for programs: each figure is a number in a column of its own, or empty."""

    def percent(estimate: Estimate | None) -> list[float | None]:
        values = [estimate.value, *(estimate.interval or [None] * 2)] if estimate else [None] * 3
        return [value and round(100 * value, 4) for value in values]

    table: list[list[object]] = [[
        "Method", "Dataset", "Expressions", "Train, %", "Runs", _title(metric), "Low", "High",
        "Std of seeds", "Reference", "Paired difference", "Difference low", "Difference high", "p",
        "Paired scans", "Subjects", "Answers", "Failed",
        "Scans left out", "Subjects left out", "Classes left out",
    ]]  # fmt: skip
    for row in rows:
        difference, left_out = row.difference, row.left_out
        table.append([
            row.method, *_setting(row), len(row.runs), *percent(row.estimate),
            row.std and round(100 * row.std, 4), row.reference and row.reference.method,
            *percent(difference and difference.estimate),
            difference and difference.p_value, difference and difference.scans,
            row.subjects, len(row.outcomes.scans), row.failed,
            left_out["scans"], len(left_out["subjects"]), len(left_out["classes"]),
        ])  # fmt: skip
    return table


def _outcomes(groups: Mapping[tuple[str, str], Sequence[Run]]) -> Iterator[Outcomes]:
    """Yield the answers of each method's part, with scans, people and seeds numbered alike."""
    listed = [(n, run, part) for n, ((_, part), runs) in enumerate(groups.items()) for run in runs]
    aliases, same = [names for _, run, part in listed for names in run.aliases(part)], DisjointSet()
    for names in dict.fromkeys(aliases):
        for name in names:
            same.add(name)
            same.merge(names[0], name)
    whole = outcomes_of([a for _, run, part in listed for a in run.answers[part]], EMOTIONS)
    counts = [len(run.answers[part]) for _, run, part in listed]
    seeds = np.repeat(numbered(run.seed for _, run, _ in listed), counts)
    owners = np.repeat([number for number, _, _ in listed], counts)
    scans = numbered(same[names[0]] for names in aliases)
    for number in range(len(groups)):
        own = owners == number
        yield Outcomes(
            scans[own],
            whole.people[own],
            seeds[own],
            whole.labels[own],
            whole.predicted[own],
            whole.classes,
        )


def _std_of_seeds(outcomes: Outcomes, score: Score) -> float | None:
    scores = [
        score(confusion_matrix(outcomes.labels[own], outcomes.predicted[own], outcomes.classes))
        for own in outcomes.seeds == np.unique(outcomes.seeds)[:, None]
    ]
    return float(np.std(scores, ddof=1)) if len(scores) > 1 else None


def _describe_difference(row: Row, rows: Sequence[Row]) -> tuple[str, str]:
    """Write a row's difference and its p-value."""
    if not row.difference or not row.reference:
        return "reference" if any(other.reference is row for other in rows) else "", ""
    (value, interval), p_value, scans = row.difference
    text = f"{100 * value:+.1f}" + (f" ({describe_interval(interval)})" if interval else "")
    if row.reference.method != rows[0].method:
        text += f" from {row.reference.method}"
    if any(scans < len(np.unique(each.outcomes.scans)) for each in (row, row.reference)):
        text += f" on {scans:,} shared scans"
    return text, "" if p_value is None else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _title(metric: str) -> str:
    return f"{metric.replace('_', ' ').capitalize()}, %"


def _setting(row: Row) -> tuple[str, int, int]:
    """Return the set's name, the number of classes, and the percentage that was not tested on."""
    run, part = row.runs[0], row.part
    scores, data = run.metrics[part], run.settings["data" if part == "test" else "cross"]
    name = _SET_NAMES.get(data["kind"], data["kind"])
    name = f"simulated, {name} layout" if scores["simulated"] else name
    trained = len(run.split["train"]) + len(run.split["val"])
    share = trained / (trained + len(run.split["test"])) if part == "test" else 0
    if scores["shares_subjects"]:
        name, share = f"{name}: synthetic faces, SHARED SUBJECTS", run.settings["split"]["train"]
    return name, len(run.metrics["classes"]), round(100 * share)

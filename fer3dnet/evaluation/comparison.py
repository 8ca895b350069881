"""Methods side by side, as in the paper's Table 2."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fer3dnet.core.emotions import classes_among
from fer3dnet.evaluation.answers import numbered, outcomes_of
from fer3dnet.evaluation.intervals import (
    Difference,
    Estimate,
    Outcomes,
    estimate_score,
    paired_difference,
)
from fer3dnet.evaluation.metrics import SCORES, Score, confusion_matrix
from fer3dnet.evaluation.results import all_left_out
from fer3dnet.evaluation.runs import Run, named_methods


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


def _outcomes(groups: Mapping[tuple[str, str], Sequence[Run]]) -> Iterator[Outcomes]:
    """Yield the answers of each method's part, with scans, people and seeds numbered alike."""
    listed = [(n, run, part) for n, ((_, part), runs) in enumerate(groups.items()) for run in runs]
    aliases, same = [names for _, run, part in listed for names in run.aliases(part)], DisjointSet()
    for names in dict.fromkeys(aliases):
        for name in names:
            same.add(name)
            same.merge(names[0], name)
    classes = classes_among(name for _, run, _ in listed for name in run.metrics["classes"])
    whole = outcomes_of([a for _, run, part in listed for a in run.answers[part]], classes)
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

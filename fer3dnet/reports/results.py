"""A network's answers on a set of cases, and how they are shown."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.cases import Cases
from fer3dnet.reports.metrics import score

PARTS = ("val", "test", "cross")
PART_TITLES = {"val": "Validation", "test": "Test", "cross": "Cross-dataset"}


@dataclass(frozen=True, eq=False)
class Result:
    """The (n, classes) probabilities that a network gave some cases."""

    cases: Cases
    probabilities: Floats
    classes: Sequence[str]

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """This part of metrics.json."""
        cases = self.cases
        return {
            **score(cases.labels, self.probabilities, cases.subjects, cases.levels, self.classes),
            "distinct": len(cases) if cases.shares_subjects else len(set(cases.names)),
            "simulated": cases.simulated,
            "shares_subjects": cases.shares_subjects,
            **failure_counts(cases.skipped, cases.failures),
        }


def failure_counts(skipped: Mapping[str, int], failures: Sequence[InputError]) -> dict[str, Any]:
    """Describe, for metrics.json, the scans that were passed over and those that failed."""
    listed = [{"file": str(error.path), "error": error.cause} for error in failures]
    return {"skipped": dict(skipped), "failed": len(listed), "failures": listed}


def pooled_metrics(tables: Sequence[Path], folds: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Score the answers of several trainings as one, from their predictions.csv and metrics."""
    rows: list[dict[str, str]] = []
    for table in tables:
        with table.open(encoding="utf-8", newline="") as file:
            rows += (row for row in csv.DictReader(file) if not row["error"])
    pooled = {name: value for name, value in folds[0].items() if name != "train"}
    classes = pooled["classes"]
    for part in filter(pooled.__contains__, PARTS):
        answers = [row for row in rows if row["part"] == part]
        failures = {e["file"]: e for fold in folds for e in fold[part]["failures"]}
        pooled[part] = pooled[part] | score(
            np.array([classes.index(row["truth"]) for row in answers]),
            np.array([[float(row[name]) for name in classes] for row in answers]),
            [row["subject"] or None for row in answers],
            [int(row["level"]) if row["level"] else None for row in answers],
            classes,
        )
        pooled[part]["distinct"] = len({row["file"] for row in answers})
        pooled[part] |= {"failed": len(failures), "failures": list(failures.values())}
    return {**pooled, "trainings": len(folds)}


def prediction_rows(
    results: Mapping[str, Result], classes: Sequence[str]
) -> Iterator[list[object]]:
    """Yield the header and rows of predictions.csv."""
    yield ["part", "file", "subject", "level", "truth", "emotion", *classes, "error"]
    for part, result in results.items():
        cases = result.cases
        for at, chances in enumerate(result.probabilities):
            who = [part, cases.names[at], cases.subjects[at], cases.levels[at]]
            verdict = [classes[cases.labels[at]], classes[chances.argmax()]]
            yield [*who, *verdict, *(round(chance, 6) for chance in chances.tolist()), None]
        for failure in cases.failures:
            yield [part, str(failure.path), *[None] * (4 + len(classes)), failure.cause]


def describe_cases(metrics: Mapping[str, Any]) -> str:
    """Say what a part's figures were measured on, with every caveat that they need."""
    simulated, count = "simulated " * metrics["simulated"], f"{metrics['count']:,}"
    if metrics["shares_subjects"]:
        text = f"{count} synthetic faces that SHARE {simulated}SUBJECTS with training"
    else:
        people = metrics["subjects"] or "unnamed"
        text = f"{count} {simulated}scans of {people} unseen subject{'s' * (people != 1)}"
    if (distinct := metrics.get("distinct", metrics["count"])) != metrics["count"]:
        text = text.replace(count, f"{count} answers on {distinct:,}", 1)
    return text + (f", {metrics['failed']} more could not be used" if metrics["failed"] else "")


def describe_score(metrics: Mapping[str, Any], name: str) -> str:
    """Write a score as a percentage, with its 95% interval if it has one."""
    text = f"{metrics[name]:.1%}"
    if metrics["intervals"]:
        low, high = metrics["intervals"][name]
        text += f" ({100 * low:.0f} to {100 * high:.0f})"
    return text


def summary(metrics: Mapping[str, Any]) -> str:
    """Write the contents of metrics.json for a terminal."""
    lines, classes = [*metrics.get("notes", [])], metrics["classes"]
    for part in filter(metrics.__contains__, PARTS):
        scores = metrics[part]
        lines += [
            "",
            f"{PART_TITLES[part]}: {describe_cases(scores)}",
            f"  accuracy {describe_score(scores, 'accuracy')}, "
            f"balanced {describe_score(scores, 'balanced_accuracy')}, "
            f"chance {1 / len(classes):.0%}",
        ]
        if part != "val":
            lines.append("  true / said " + "".join(f"{name:>10}" for name in classes))
            for name, row in zip(classes, scores["confusion"], strict=True):
                lines.append(f"  {name:<12}" + "".join(f"{count:>10}" for count in row))
    return "\n".join(lines)

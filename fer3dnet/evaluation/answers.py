"""The rows of predictions.csv, from which every score and interval is computed."""

import csv
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fer3dnet.core.arrays import Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.files import csv_cell, write_csv
from fer3dnet.core.migrations import upgraded_predictions
from fer3dnet.evaluation.intervals import Outcomes, estimate_score
from fer3dnet.evaluation.metrics import SCORES, calibration_error, confusion_matrix

PREDICTIONS = "predictions.csv"


class Answer(NamedTuple):
    """What was said of one scan.

    Attributes:
        emotion: The verdict, or None if the scan failed.
        probabilities: Of each class; empty if the scan failed.
        error: Why it failed.
        content: A hash of the file, by which it is known wherever it lies.
        fold: The folder of the training that answered, in a run of several.
        reference: The neutral scan that it was compared with.
    """

    file: str
    subject: str | None
    level: int | None
    truth: str
    emotion: str | None = None
    probabilities: Sequence[float] = ()
    error: str | None = None
    content: str | None = None
    fold: str | None = None
    reference: str | None = None


def write_answers(
    folder: Path, parts: Mapping[str, Iterable[Answer]], classes: Sequence[str]
) -> None:
    """Write a run's predictions.csv."""
    at, blank = Answer._fields.index("probabilities"), [None] * len(classes)
    rows: list[list[object]] = [["part", *Answer._fields[:at], *classes, *Answer._fields[at + 1 :]]]
    for part, answers in parts.items():
        for answer in answers:
            rounded = [round(share, 6) for share in answer.probabilities]
            rows.append([part, *answer[:at], *(rounded or blank), *answer[at + 1 :]])
    write_csv(folder / PREDICTIONS, rows)


def read_answers(folder: Path, classes: Sequence[str]) -> dict[str, list[Answer]]:
    """Read a run's predictions.csv, by part."""
    parts: dict[str, list[Answer]] = {}
    path = folder / PREDICTIONS
    with blaming(path), path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        rows.fieldnames = [csv_cell(name) for name in rows.fieldnames or ()]
        try:
            for row in upgraded_predictions(rows, classes):
                parts.setdefault(row["part"], []).append(_answer(row, classes))
        except (KeyError, TypeError, ValueError, csv.Error):
            raise InputError(f"line {rows.line_num} is not as fer3dnet wrote it") from None
    return parts


def _answer(row: Mapping[str, str], classes: Sequence[str]) -> Answer:
    failed = bool(row["error"])
    return Answer(
        row["file"],
        row["subject"] or None,
        int(row["level"]) if row["level"] else None,
        classes[classes.index(csv_cell(row["truth"]))],
        None if failed else classes[classes.index(csv_cell(row["emotion"]))],
        () if failed else [float(row[name]) for name in classes],
        *(row[name] or None for name in ("error", "content", "fold", "reference")),
    )


def outcomes_of(answers: Sequence[Answer], classes: Sequence[str]) -> Outcomes:
    """Number the answers of one seed."""
    columns = [*classes, None]
    return Outcomes(
        numbered(answer.content or answer.file for answer in answers),
        numbered(answer.subject for answer in answers),
        np.zeros(len(answers), np.int64),
        np.array([columns.index(answer.truth) for answer in answers]),
        np.array([columns.index(answer.emotion) for answer in answers]),
        len(classes),
    )


def numbered(names: Iterable[Hashable]) -> Indices:
    """Give equal names equal numbers from 0, and None -1."""
    numbers: dict[Hashable, int] = {None: -1}
    return np.array([numbers.setdefault(name, len(numbers) - 1) for name in names])


def scored(answers: Sequence[Answer], classes: Sequence[str]) -> dict[str, Any]:
    """Return every metric of some answers as plain values. A scan that failed is a wrong answer."""
    outcomes = outcomes_of(answers, classes)
    labels, right = outcomes.labels, outcomes.predicted == outcomes.labels
    confusion = confusion_matrix(labels, outcomes.predicted, len(classes))
    estimates = {name: estimate_score(outcomes, score) for name, score in SCORES.items()}
    intervals = {name: list(each.interval) for name, each in estimates.items() if each.interval}
    confidence = np.array([max(answer.probabilities) for answer in answers if answer.emotion])
    answered, levels = outcomes.predicted < len(classes), np.array([a.level for a in answers])
    failures = {answer.file: answer.error for answer in answers if not answer.emotion}
    return {
        **{name: each.value for name, each in estimates.items()},
        "calibration_error": calibration_error(confidence, right[answered]),
        "intervals": intervals or None,
        "count": len(answers),
        "distinct": len({(answer.file, answer.truth, answer.level) for answer in answers}),
        "subjects": int(outcomes.people.max()) + 1,
        "recall": {classes[k]: float(right[labels == k].mean()) for k in np.unique(labels)},
        "recall_by_level": {
            str(level): float(right[levels == level].mean()) for level in sorted({*levels} - {None})
        },
        "confusion": confusion[:, :-1].tolist(),
        "failed": int(confusion[:, -1].sum()),
        "failed_by_class": confusion[:, -1].tolist(),
        "failures": [{"file": file, "error": error} for file, error in failures.items()],
    }

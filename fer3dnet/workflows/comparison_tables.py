"""The tables that `fer3dnet compare` writes."""

from collections.abc import Sequence

import numpy as np

from fer3dnet.evaluation.comparison import Row
from fer3dnet.evaluation.intervals import Estimate
from fer3dnet.reports.summary import describe_interval, describe_left_out
from fer3dnet.reports.tables import Table

_SET_NAMES = {"BU3DFE": "BU-3DFE", "BU4DFE": "BU-4DFE", "Folder": "folder", "Manifest": "manifest"}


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
    name = data["_target_"].rpartition(".")[2]
    name = _SET_NAMES.get(name, name)
    name = f"simulated, {name} layout" if scores["simulated"] else name
    name += ", with neutral references" * bool(scores["referenced"])
    plain = sum(each.metrics[part]["without_colour"] for each in row.runs)
    name += f", {plain:,} answers without colour" * bool(plain)
    trained = len(run.split["train"]) + len(run.split["val"])
    share = trained / (trained + len(run.split["test"])) if part == "test" else 0
    if scores["shares_subjects"]:
        name, share = f"{name}: synthetic faces, SHARED SUBJECTS", run.settings["split"]["train"]
    return name, len(run.metrics["classes"]), round(100 * share)

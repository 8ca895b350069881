"""A metrics.json in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from fer3dnet.core.migrations import upgraded_metrics

PART_TITLES = {"val": "Validation", "test": "Test", "cross": "Cross-dataset"}
ROBUSTNESS_TITLES = {
    "test_robustness": "Test subjects under poses and occlusions",
    "cross_robustness": "Cross-dataset subjects under poses and occlusions",
}


def describe_cases(metrics: Mapping[str, Any]) -> str:
    """Say what a part's figures were measured on, with every caveat that they need."""
    simulated, count = "simulated " * metrics["simulated"], f"{metrics['count']:,}"
    if metrics["shares_subjects"]:
        text = f"{count} synthetic faces that SHARE {simulated}SUBJECTS with training"
    else:
        people = metrics["subjects"] or "unnamed"
        text = f"{count} {simulated}scans of {people} unseen subject{'s' * (people != 1)}"
    if (distinct := metrics["distinct"]) != metrics["count"]:
        text = text.replace(count, f"{count} answers on {distinct:,}", 1)
    if referenced := metrics["referenced"]:
        text += f"; {referenced:,} WITH A REFERENCE, their person's neutral scan"
    if plain := metrics["without_colour"]:
        text += f"; {plain:,} WITHOUT COLOUR, and judged by shape alone"
    if failed := metrics["failed"]:
        is_counted = bool(metrics["failed_by_class"])
        text += f"; {failed:,} " + ("failed and count as wrong" if is_counted else "more failed")
    if metrics["left_out"]["scans"]:
        text += f"; left out {describe_left_out(metrics['left_out'])}"
    return text


def describe_left_out(left_out: Mapping[str, Any]) -> str:
    """Count the scans that a score does not cover, and the whole people and classes among them."""
    scans, people = left_out["scans"], len(left_out["subjects"])
    whole = [f"{people} subject{'s' * (people != 1)}"] * bool(people) + left_out["classes"]
    return f"{scans:,} scan{'s' * (scans != 1)}" + f" (all of {', '.join(whole)})" * bool(whole)


def describe_score(metrics: Mapping[str, Any], name: str) -> str:
    """Write a score as a percentage, with its 95% interval if it has one."""
    interval = f" ({describe_interval(metrics['intervals'][name])})" if metrics["intervals"] else ""
    return f"{metrics[name]:.1%}{interval}"


def describe_interval(ends: Sequence[float]) -> str:
    """Write an interval of shares in percent."""
    return f"{100 * ends[0]:.1f} to {100 * ends[1]:.1f}"


def describe_counts(counts: Mapping[str, int]) -> str:
    """Say how the scans of one pose or occlusion fared."""
    right, count, failed = (counts.get(name, 0) for name in ("right", "count", "failed"))
    return f"{right / count:.0%} right, of {count:,}" + f" ({failed:,} refused)" * bool(failed)


def confusion_table(part: Mapping[str, Any], classes: Sequence[str]) -> tuple[list[str], list[Any]]:
    """Return the columns and rows of a part's confusion, with its failures if it has any."""
    if not any(failed := part["failed_by_class"]):
        return list(classes), part["confusion"]
    return [*classes, "failed"], [
        [*row, n] for row, n in zip(part["confusion"], failed, strict=True)
    ]


def summary(stored: dict[str, Any]) -> str:
    """Write the contents of a metrics.json for a terminal."""
    metrics = upgraded_metrics(stored)
    lines, classes = [*metrics.get("notes", [])], metrics["classes"]
    for part in filter(metrics.__contains__, PART_TITLES):
        scores = metrics[part]
        lines += [
            "",
            f"{PART_TITLES[part]}: {describe_cases(scores)}",
            f"  accuracy {describe_score(scores, 'accuracy')}, "
            f"balanced {describe_score(scores, 'balanced_accuracy')}, "
            f"chance {1 / len(classes):.0%}",
        ]
        if part != "val":
            columns, rows = confusion_table(scores, classes)
            side, cell = max(12, *map(len, classes)), 1 + max(4, *map(len, columns))
            lines.append(f"  {'true / said':<{side}}" + "".join(f"{c:>{cell}}" for c in columns))
            for name, row in zip(classes, rows, strict=True):
                lines.append(f"  {name:<{side}}" + "".join(f"{count:>{cell}}" for count in row))
    for part in filter(metrics.__contains__, ROBUSTNESS_TITLES):
        lines += ["", f"{ROBUSTNESS_TITLES[part]}: {describe_cases(metrics[part])}"]
        for kind, counts in metrics[part]["by_condition"].items():
            lines.append(f"  {kind:<20}{describe_counts(counts)}")
    return "\n".join(lines)

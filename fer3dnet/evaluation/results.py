"""A recogniser's answers on a set of cases, and how they are shown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.core.migrations import upgraded_metrics
from fer3dnet.datasets.cases import Cases
from fer3dnet.evaluation.answers import Answer, scored

PARTS = ("val", "test", "cross")
PART_TITLES = {"val": "Validation", "test": "Test", "cross": "Cross-dataset"}


@dataclass(frozen=True, eq=False)
class Result:
    """The (n, classes) probabilities that a recogniser gave some cases."""

    cases: Cases
    probabilities: Floats
    classes: Sequence[str]

    @cached_property
    def answers(self) -> list[Answer]:
        """Its rows of predictions.csv: the cases, and then the scans that failed."""
        cases, classes = self.cases, self.classes
        rows = zip(
            cases.names, cases.subjects, cases.levels, cases.labels, self.probabilities, strict=True
        )
        answers = [
            Answer(name, subject, level, classes[label], classes[said.argmax()], said.tolist())
            for name, subject, level, label, said in rows
        ]
        for scan, error in cases.failures:
            cause = error.cause if error.path in (None, scan.path) else str(error)
            answers.append(
                Answer(str(scan.path), scan.subject, scan.level, scan.emotion, error=cause)
            )
        return [answer._replace(content=cases.contents.get(answer.file)) for answer in answers]

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """This part of metrics.json."""
        cases, left_out = self.cases, self.cases.left_out
        subjects, truths = {a.subject for a in self.answers}, {a.truth for a in self.answers}
        return {
            **scored(self.answers, self.classes),
            "simulated": cases.simulated,
            "shares_subjects": cases.shares_subjects,
            "skipped": dict(cases.skipped),
            "left_out": {
                "scans": len(left_out),
                "subjects": sorted({r.subject for r in left_out if r.subject} - subjects),
                "classes": sorted({r.emotion for r in left_out} - truths),
            },
        }


def failure_counts(skipped: Mapping[str, int], failures: Sequence[InputError]) -> dict[str, Any]:
    """Describe, for metrics.json, the training scans that were passed over or failed."""
    listed = [{"file": str(error.path), "error": error.cause} for error in failures]
    return {"skipped": dict(skipped), "failed": len(listed), "failures": listed}


def pooled_metrics(
    answers: Mapping[str, Sequence[Answer]], folds: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Score the answers of several trainings as one, given each one's metrics.json."""
    pooled = {name: value for name, value in folds[0].items() if name != "train"}
    for part, each in answers.items():
        own = [fold[part] for fold in folds]
        pooled[part] = (
            own[0]
            | scored(each, pooled["classes"])
            | {
                "skipped": dict(sum((Counter(fold["skipped"]) for fold in own), Counter[str]())),
                "left_out": all_left_out(own),
            }
        )
    return {**pooled, "trainings": len(folds)}


def all_left_out(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join what several runs left out of one part. A scan counts once for each of them."""
    each = [part["left_out"] for part in parts]
    return {
        "scans": sum(one["scans"] for one in each),
        "subjects": sorted({name for one in each for name in one["subjects"]}),
        "classes": sorted({name for one in each for name in one["classes"]}),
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
            columns, rows = confusion_table(scores, classes)
            lines.append("  true / said " + "".join(f"{name:>10}" for name in columns))
            for name, row in zip(classes, rows, strict=True):
                lines.append(f"  {name:<12}" + "".join(f"{count:>10}" for count in row))
    return "\n".join(lines)

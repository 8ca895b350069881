"""A recogniser's answers on a set of cases."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.cases import Cases
from fer3dnet.datasets.records import Record
from fer3dnet.evaluation.answers import Answer, scored

PARTS = ("val", "test", "cross")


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

        def about(scan: Record) -> Answer:
            content, other = cases.contents.get(scan), cases.references.get(scan)
            answer = Answer(str(scan.path), scan.subject, scan.level, scan.label, content=content)
            return answer._replace(reference=str(other.path) if other else None)

        answers = [
            about(scan)._replace(emotion=classes[said.argmax()], probabilities=said.tolist())
            for scan, said in zip(cases.records, self.probabilities, strict=True)
        ]
        for scan, error in cases.failures:
            cause = error.cause if error.path in (None, scan.path) else str(error)
            answers.append(about(scan)._replace(error=cause))
        return answers

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """This part of metrics.json."""
        cases, left_out = self.cases, self.cases.left_out
        subjects, truths = {a.subject for a in self.answers}, {a.truth for a in self.answers}
        return {
            **scored(self.answers, self.classes),
            "simulated": cases.simulated,
            "shares_subjects": cases.shares_subjects,
            "referenced": len(cases.references),
            "without_colour": cases.without_colour,
            **({"by_condition": by_condition} if (by_condition := self._by_condition()) else {}),
            "skipped": dict(cases.skipped),
            "left_out": {
                "scans": len(left_out),
                "subjects": sorted({r.subject for r in left_out if r.subject} - subjects),
                "classes": sorted({r.label for r in left_out} - truths),
            },
        }

    def _by_condition(self) -> dict[str, dict[str, int]]:
        scans = [*self.cases.records, *(scan for scan, _ in self.cases.failures)]
        return _summed(
            {
                scan.condition: {
                    "count": 1,
                    "right": int(a.emotion == a.truth),
                    "failed": int(not a.emotion),
                }
            }
            for scan, a in zip(scans, self.answers, strict=True)
            if scan.condition
        )


def _summed(tallies: Iterable[Mapping[str, Mapping[str, int]]]) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for condition, counts in (item for tally in tallies for item in tally.items()):
        totals[condition].update(counts)
    return {condition: dict(totals[condition]) for condition in sorted(totals)}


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
        own = [fold[part] for fold in folds if part in fold]
        by_condition = _summed(fold.get("by_condition", {}) for fold in own)
        pooled[part] = (
            own[0]
            | scored(each, pooled["classes"])
            | {
                "skipped": dict(sum((Counter(fold["skipped"]) for fold in own), Counter[str]())),
                "left_out": all_left_out(own),
                "referenced": sum(fold["referenced"] for fold in own),
                "without_colour": sum(fold["without_colour"] for fold in own),
                **({"by_condition": by_condition} if by_condition else {}),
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

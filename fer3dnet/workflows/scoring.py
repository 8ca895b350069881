"""Scoring a recogniser, and writing the scores into a run's folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fer3dnet.core.cache import digest, weight_arrays
from fer3dnet.core.files import write_json
from fer3dnet.core.migrations import upgraded_metrics
from fer3dnet.datasets.cases import EncodedCases
from fer3dnet.datasets.splits import Split
from fer3dnet.evaluation.answers import Answer, read_answers, write_answers
from fer3dnet.evaluation.results import Result, pooled_metrics
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.summary import summary
from fer3dnet.workflows.run_folder import FORMAT_VERSION, METRICS, read_json
from fer3dnet.workflows.settings import CommonSettings


def weights_digest(recogniser: Recogniser) -> str:
    """Hash a network's weights, with its inputs' means first."""
    return digest(*weight_arrays(recogniser.calibrated))


def score_network(recogniser: Recogniser, cases: Mapping[str, EncodedCases]) -> dict[str, Result]:
    """Return a network's results on every part."""
    return {
        part: Result(
            each,
            recogniser.probabilities(len(each), each.inputs, f"Scoring {part}"),
            recogniser.classes,
        )
        for part, each in cases.items()
    }


def write_scores(
    settings: CommonSettings,
    results: Mapping[str, Result],
    splits: Sequence[Split],
    facts: Mapping[str, Any],
    report: bool = True,
    **sections: Any,
) -> None:
    """Write the predictions, the report with its `sections` and the metrics with their `facts`."""
    metrics = {
        "format_version": FORMAT_VERSION,
        "classes": next(iter(results.values())).classes,
        "landmarks": settings.eval.landmarks,
        **facts,
        **{part: result.metrics for part, result in results.items()},
    }
    answers = {part: result.answers for part, result in results.items()}
    _write(settings, answers, metrics, splits, sections if report else None)


def write_pooled_scores(
    settings: CommonSettings, folds: Sequence[Path], splits: Sequence[Split]
) -> None:
    """Write the same files for the answers of all a protocol's finished folds together."""
    each = [upgraded_metrics(read_json(fold / METRICS)) for fold in folds]
    answers: dict[str, list[Answer]] = defaultdict(list)
    for fold, metrics in zip(folds, each, strict=True):
        for part, own in read_answers(fold, metrics["classes"]).items():
            answers[part] += (answer._replace(fold=fold.name) for answer in own)
    print(f"\nAll {len(folds)} trainings together:")
    _write(settings, answers, pooled_metrics(answers, each), splits, {})


def _write(
    settings: CommonSettings,
    answers: Mapping[str, Sequence[Answer]],
    metrics: dict[str, Any],
    splits: Sequence[Split],
    sections: Mapping[str, Any] | None,
) -> None:
    folder, listed = settings.run_dir, [split.model_dump() for split in splits]
    write_json(folder / "split.json", listed[0])
    if len(splits) > 1:
        write_json(folder / "splits.json", listed)
    write_answers(folder, answers, metrics["classes"])
    if sections is not None:
        from fer3dnet.reports.report import write_report  # Imports Matplotlib.

        write_report(folder / "report.html", metrics, listed[0], settings.as_yaml(), **sections)
    write_json(folder / METRICS, metrics)
    if sections is not None:
        print(f"{summary(metrics)}\n\nReport: {folder / 'report.html'}")

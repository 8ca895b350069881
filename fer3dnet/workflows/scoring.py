"""Scoring a recogniser, and writing the scores into a run's folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fer3dnet.core.cache import digest, weight_arrays
from fer3dnet.core.files import write_json
from fer3dnet.core.migrations import upgraded_metrics
from fer3dnet.datasets.cases import ImageCases
from fer3dnet.datasets.splits import Split
from fer3dnet.evaluation.answers import Answer, read_answers, write_answers
from fer3dnet.evaluation.results import Result, pooled_metrics, summary
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.report import worst_mistakes, write_report
from fer3dnet.workflows.run_folder import FORMAT_VERSION, METRICS, read_json
from fer3dnet.workflows.settings import CommonSettings


def weights_digest(recogniser: Recogniser) -> str:
    """Hash a network's weights."""
    return digest(*weight_arrays(recogniser.network))


def score_network(
    recogniser: Recogniser, cases: Mapping[str, ImageCases]
) -> tuple[dict[str, Result], dict[str, Any]]:
    """Return a network's results on every part, and the worst mistakes of those that test it."""
    results, mistakes = {}, {}
    for part, each in cases.items():
        probabilities = recogniser.probabilities(len(each), each.images, f"Scoring {part}")
        results[part] = Result(each, probabilities, recogniser.classes)
        if part != "val":
            mistakes[part] = worst_mistakes(recogniser, results[part], each.images)
    return results, mistakes


def write_scores(
    settings: CommonSettings,
    results: Mapping[str, Result],
    splits: Sequence[Split],
    facts: Mapping[str, Any],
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
    _write(settings, answers, metrics, splits, **sections)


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
    _write(settings, answers, pooled_metrics(answers, each), splits)


def _write(
    settings: CommonSettings,
    answers: Mapping[str, Sequence[Answer]],
    metrics: dict[str, Any],
    splits: Sequence[Split],
    **sections: Any,
) -> None:
    folder, listed = settings.run_dir, [split.model_dump() for split in splits]
    write_json(folder / "split.json", listed[0])
    if len(splits) > 1:
        write_json(folder / "splits.json", listed)
    write_answers(folder, answers, metrics["classes"])
    write_report(folder / "report.html", metrics, listed[0], settings.as_yaml(), **sections)
    write_json(folder / METRICS, metrics)
    print(f"{summary(metrics)}\n\nReport: {folder / 'report.html'}")

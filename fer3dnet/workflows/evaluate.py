"""`fer3dnet evaluate`, and the scoring that ends a training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fer3dnet.core.cache import digest, weight_arrays
from fer3dnet.core.files import write_csv, write_json
from fer3dnet.datasets.cases import ImageCases
from fer3dnet.inference.loading import load_network
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.report import worst_mistakes, write_report
from fer3dnet.reports.results import Result, prediction_rows, summary
from fer3dnet.workflows.run_folder import FORMAT_VERSION, METRICS, RunFolder
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import CommonSettings, EvaluateSettings


def evaluate(settings: EvaluateSettings) -> None:
    """Score a checkpoint on people whom it has not seen.

    With neither `data` nor `cross`, the sets are those that it was trained and tested with.
    """
    recogniser = load_network(settings.checkpoint)
    description = recogniser.description
    trained, split = description.provenance["config"], description.provenance["split"]
    if not settings.data and not settings.cross:
        stored = {name: trained[name] for name in ("data", "pool", "cross")}
        settings = EvaluateSettings(**{**dict(settings), **stored})
    sets = Sets(settings)
    folder = RunFolder(settings, scans=sets.digest(), weights=weights_digest(recogniser))

    seen = description.provenance["traces"]
    drawing = description.classes, description.view, description.anchors
    cases = {}
    with folder.claimed():
        if set(sets.traces(split["val"])) & set(seen["val"]):
            validation = sets.unseen(sets.data.of_subjects(split["val"]), seen["train"])
            cases["val"] = sets.cases("val", validation, *drawing)
        for part, index in (("test", sets.data), ("cross", sets.cross)):
            if index.records:
                unseen = sets.unseen(index, seen["train"] + seen["val"])
                cases[part] = sets.cases(part, unseen, *drawing)
        write_json(folder.path / "split.json", split)
        report_scores(folder.path, recogniser, cases, settings)


def weights_digest(recogniser: Recogniser) -> str:
    """Hash a network's weights."""
    return digest(*weight_arrays(recogniser.network))


def report_scores(
    folder: Path,
    recogniser: Recogniser,
    cases: Mapping[str, ImageCases],
    settings: CommonSettings,
    facts: Mapping[str, Any] | None = None,
    **sections: Any,
) -> dict[str, Result]:
    """Score a network on every part, and write all that `write_scores` does."""
    results, mistakes = {}, {}
    for part, each in cases.items():
        chances = recogniser.probabilities(len(each), each.images, f"Scoring {part}")
        results[part] = Result(each, chances, recogniser.classes)
        if part != "val":
            mistakes[part] = worst_mistakes(recogniser, results[part], each.images)
    split = recogniser.description.provenance["split"]
    write_scores(folder, results, settings, split, facts or {}, mistakes=mistakes, **sections)
    return results


def write_scores(
    folder: Path,
    results: Mapping[str, Result],
    settings: CommonSettings,
    split: Mapping[str, Any],
    facts: Mapping[str, Any],
    **sections: Any,
) -> None:
    """Write the predictions, the report with its `sections` and the metrics with their `facts`."""
    classes = next(iter(results.values())).classes
    metrics = {
        "format_version": FORMAT_VERSION,
        "classes": classes,
        "landmarks": settings.eval.landmarks,
        **facts,
        **{part: result.metrics for part, result in results.items()},
    }
    write_csv(folder / "predictions.csv", prediction_rows(results, classes))
    write_report(folder / "report.html", metrics, split, settings.as_yaml(), **sections)
    write_json(folder / METRICS, metrics)
    print(f"{summary(metrics)}\n\nReport: {folder / 'report.html'}")

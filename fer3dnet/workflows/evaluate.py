"""`fer3dnet evaluate`, and the scoring that ends a training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fer3dnet.core.cache import digest
from fer3dnet.core.files import write_csv, write_json
from fer3dnet.datasets.cases import Cases
from fer3dnet.inference.recogniser import Recogniser, load_model
from fer3dnet.reports.report import write_report
from fer3dnet.reports.results import Result, prediction_rows, summary
from fer3dnet.workflows.run_folder import FORMAT_VERSION, METRICS, RunFolder
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import CommonSettings, EvaluateSettings


def evaluate(settings: EvaluateSettings) -> None:
    """Score a checkpoint on people whom it has not seen.

    With neither `data` nor `cross`, the sets are those that it was trained and tested with.
    """
    recogniser = load_model(settings.checkpoint)
    description = recogniser.description
    trained, split = description.provenance["config"], description.provenance["split"]
    if not settings.data and not settings.cross:
        stored = {name: trained[name] for name in ("data", "pool", "cross")}
        settings = EvaluateSettings(**{**dict(settings), **stored})
    sets = Sets(settings)
    weights = [tensor.cpu().numpy() for tensor in recogniser.network.state_dict().values()]
    folder = RunFolder(settings, scans=sets.digest(), weights=digest(*weights))

    seen = description.provenance["traces"]
    drawing = description.classes, description.renderer, description.anchors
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


def report_scores(
    folder: Path,
    recogniser: Recogniser,
    cases: Mapping[str, Cases],
    settings: CommonSettings,
    training: Mapping[str, Any] | None = None,
    **extras: Any,
) -> dict[str, Result]:
    """Score every part, write the predictions, report and metrics, and show the result."""
    classes = recogniser.classes
    results = {
        part: Result(
            each, recogniser.probabilities(len(each), each.images, f"Scoring {part}"), classes
        )
        for part, each in cases.items()
    }
    metrics = {
        "format_version": FORMAT_VERSION,
        "classes": classes,
        "landmarks": settings.eval.landmarks,
        **({"train": training} if training else {}),
        **{part: result.metrics for part, result in results.items()},
    }
    write_csv(folder / "predictions.csv", prediction_rows(results, classes))
    write_report(folder / "report.html", recogniser, results, metrics, settings.as_yaml(), **extras)
    write_json(folder / METRICS, metrics)
    print(f"{summary(metrics)}\n\nReport: {folder / 'report.html'}")
    return results

"""`fer3dnet evaluate`, and the scoring that ends a training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_csv, write_json
from fer3dnet.datasets.cases import Cases
from fer3dnet.inference.recogniser import Recogniser, load_model
from fer3dnet.reports.report import write_report
from fer3dnet.reports.results import Result, prediction_rows, summary
from fer3dnet.workflows.prepare import Scans
from fer3dnet.workflows.run_folder import FORMAT_VERSION, METRICS, RunFolder
from fer3dnet.workflows.settings import CommonSettings, EvaluateSettings


def evaluate(settings: EvaluateSettings) -> None:
    """Score a checkpoint on people whom it has not seen.

    With neither `data` nor `cross`, the sets are those that it was trained and tested with.
    """
    recogniser = load_model(settings.checkpoint)
    description = recogniser.description
    trained, split = description.provenance["config"], description.provenance["split"]
    if not settings.data and not settings.cross:
        sets = {name: trained[name] for name in ("data", "pool", "cross")}
        settings = EvaluateSettings(**{**dict(settings), **sets})
    scans = Scans(settings)
    weights = [tensor.cpu().numpy() for tensor in recogniser.network.state_dict().values()]
    folder = RunFolder(settings, digest(scans.digest(), *weights))

    seen = description.provenance["scans"]
    indexes = {"test": scans.data, "cross": scans.cross}
    # The same names in the same kind of set may be the same people, whatever their files hold.
    if settings.data and settings.data.kind == trained["data"]["kind"]:
        same_set = set(split["test"]) & set(scans.data.subjects)
        tested = same_set or set(scans.data.subjects) - {*split["train"], *split["val"]}
        indexes["test"] = scans.data.of_subjects(tested)
    drawing = description.classes, description.renderer, description.anchors
    cases = {}
    with folder.claimed():
        validation = scans.data.of_subjects(split["val"])
        if validation.records and set(scans.contents_of(split["val"])) & set(seen["val"]):
            cases["val"] = scans.cases("val", scans.unseen(validation, seen["train"]), *drawing)
        for part, index in indexes.items():
            if index.records:
                unseen = scans.unseen(index, seen["train"] + seen["val"])
                cases[part] = scans.cases(part, unseen, *drawing)
        if not cases.keys() - {"val"}:
            raise InputError(
                "the checkpoint was trained on every subject of data; give another set"
            )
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

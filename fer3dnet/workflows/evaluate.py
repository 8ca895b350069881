"""`fer3dnet evaluate`."""

import logging
from collections.abc import Mapping
from typing import Any

from fer3dnet.baseline.faces import read_faces
from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.records import Index
from fer3dnet.datasets.splits import Split
from fer3dnet.evaluation.results import Result
from fer3dnet.inference.baseline import Baseline
from fer3dnet.inference.loading import load_model
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.workflows.baseline import baseline_result
from fer3dnet.workflows.baseline_plan import seen_by
from fer3dnet.workflows.run_folder import RunFolder
from fer3dnet.workflows.scoring import score_network, weights_digest, write_scores
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import EvaluateSettings

log = logging.getLogger(__name__)


def evaluate(settings: EvaluateSettings) -> None:
    """Score a network or a baseline on people whom it has not seen.

    With neither `data` nor `cross`, it is scored on the very scans that its own run was.
    """
    model = load_model(settings.checkpoint)
    assert isinstance(model, Recogniser | Baseline)
    provenance = model.provenance if isinstance(model, Baseline) else model.description.provenance
    if repeats := not settings.data and not settings.cross:
        settings = _as_trained(settings, provenance["config"])
    if isinstance(model, Baseline) and settings.eval.landmarks != "auto":
        raise InputError("a baseline finds its own landmarks; leave out eval.landmarks")
    sets = Sets(settings)
    split = Split(**provenance["split"]).spelt_as(sets.data.subjects)
    seen = provenance["traces"]
    if isinstance(model, Baseline):
        seen = {**seen, "train": seen["train"] + seen_by(model.network)}
    parts = _parts(sets, split, seen, repeats)
    if "test" in parts and not (repeats and split.test):
        split = split.model_copy(update={"test": tuple(parts["test"].subjects)})

    with RunFolder(settings, scans=sets.digest(), weights=_digest(model)).claimed():
        results, mistakes = _scored(model, sets, parts)
        write_scores(settings, results, [split], {}, mistakes=mistakes)


def _as_trained(settings: EvaluateSettings, config: Mapping[str, Any]) -> EvaluateSettings:
    stored = {name: config[name] for name in ("data", "pool", "cross")}
    stored["eval"] = config["eval"] | settings.eval.model_dump(exclude_unset=True)
    return EvaluateSettings(**{**dict(settings), **stored})


def _parts(
    sets: Sets, split: Split, seen: Mapping[str, list[str]], repeats: bool
) -> dict[str, Index]:
    """Choose the scans of each part, given the traces of those that were `seen`, by part."""
    parts = {}
    if set(sets.traces(split.val)) & set(seen["val"]):
        parts["val"] = sets.unseen(sets.data.of_subjects(split.val), seen["train"])
    tested = sets.data.of_subjects(split.test) if repeats and split.test else sets.data
    for part, index in (("test", tested), ("cross", sets.cross)):
        if index.records:
            parts[part] = sets.unseen(index, seen["train"] + seen["val"])
    if repeats and not parts["test"].records:
        cause = "it learnt from all its data, as after split=synthetic or a baseline's folds"
        if "cross" not in parts:
            raise InputError(f"{cause}, so give other scans with data= or cross=")
        log.warning("Only cross is scored: %s", cause)
        del parts["test"]
    return parts


def _scored(
    model: Recogniser | Baseline, sets: Sets, parts: Mapping[str, Index]
) -> tuple[dict[str, Result], dict[str, Any]]:
    if isinstance(model, Recogniser):
        drawing = model.classes, model.description.view, model.landmark_net
        return score_network(model, {p: sets.cases(p, each, *drawing) for p, each in parts.items()})
    results = {}
    for part, each in parts.items():
        index = each.of_emotions(model.classes)
        faces = read_faces(index.records, model.textures, sets.cache, model.landmark_net)
        results[part] = baseline_result(model, sets, part, index, faces)
    return results, {}


def _digest(model: Recogniser | Baseline) -> str:
    if isinstance(model, Recogniser):
        return weights_digest(model)
    return digest(*(machine.svm.weights for machine in model.classifier.machines.values()))

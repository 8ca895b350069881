"""`fer3dnet evaluate`."""

import logging
from collections.abc import Mapping
from typing import Any

from fer3dnet.baseline.faces import read_faces
from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.parts import TARGET, check_trusted, target_of
from fer3dnet.datasets import Demo
from fer3dnet.datasets.records import Index
from fer3dnet.datasets.sets import Sets
from fer3dnet.datasets.splits import Split
from fer3dnet.evaluation.results import Result
from fer3dnet.inference.baseline import Baseline
from fer3dnet.inference.loading import BUILTIN, checkpoint_file, load_model
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.training.store import FaceStore, with_robustness
from fer3dnet.workflows.baseline import baseline_result
from fer3dnet.workflows.baseline_plan import seen_by
from fer3dnet.workflows.datasets import indexed_sets
from fer3dnet.workflows.pictures import worst_mistakes
from fer3dnet.workflows.run_folder import RunFolder
from fer3dnet.workflows.scoring import score_network, weights_digest, write_scores
from fer3dnet.workflows.settings import EvaluateSettings
from fer3dnet.workflows.unused import check_scoring

log = logging.getLogger(__name__)


def evaluate(settings: EvaluateSettings) -> None:
    """Score a network or a baseline on people whom it has not seen.

    With neither `data` nor `cross`, it is scored on the very scans that its own run was.
    """
    model = load_model(settings.checkpoint, trust=settings.trust)
    assert isinstance(model, Recogniser | Baseline)
    if settings.checkpoint == BUILTIN and not settings.data and not settings.cross:
        log.info("No data was given, so the demo's simulated people are scored")
        demo = {TARGET: target_of(Demo), "scanner": "field", "simulated_subjects": 30}
        settings = settings.model_copy(update={"cross": demo})
    if repeats := not settings.data and not settings.cross:
        settings = _as_trained(settings, model.provenance["config"])
    if isinstance(model, Baseline) and settings.eval.landmarks != "auto":
        raise InputError("a baseline finds its own landmarks; leave out eval.landmarks")
    sets = indexed_sets(settings)
    check_scoring(settings, sets, model.takes_reference)
    split = Split(**model.provenance["split"]).spelt_as(sets.data.subjects)
    seen = model.provenance["fingerprints"]
    if isinstance(model, Baseline):
        seen = {**seen, "train": seen["train"] + seen_by(model.network)}
    parts = _parts(sets, split, seen, repeats)
    if "test" in parts and not (repeats and split.test):
        split = split.model_copy(update={"test": tuple(parts["test"].subjects)})

    scans = sets.digest(references=model.takes_reference)
    with RunFolder(settings, scans=scans, weights=_digest(model)).claimed():
        results, mistakes = _scored(model, sets, parts, settings)
        write_scores(settings, results, [split], {}, mistakes=mistakes)


def _uses_references(model: Recogniser, settings: EvaluateSettings) -> bool:
    """Score as the network's own run did, and the built-in one as `predict` does by default."""
    if settings.eval.references is not None:
        return settings.eval.references
    as_trained = model.provenance["config"].get("eval", {}).get("references") is not False
    return as_trained and settings.checkpoint != BUILTIN


def _as_trained(settings: EvaluateSettings, config: Mapping[str, Any]) -> EvaluateSettings:
    stored = {name: config[name] for name in ("data", "pool", "cross")}
    with blaming(checkpoint_file(settings.checkpoint)):
        check_trusted({"datasets": stored}, settings.trust)
    stored["eval"] = config["eval"] | settings.eval.model_dump(exclude_unset=True)
    return EvaluateSettings(**{**dict(settings), **stored})


def _parts(
    sets: Sets, split: Split, seen: Mapping[str, list[str]], repeats: bool
) -> dict[str, Index]:
    """Choose the scans of each part, given the fingerprints of those that were `seen`, by part."""
    parts = {}
    validated = sets.data.of_subjects(split.val)
    if sets.unseen(validated, seen["val"]).records != validated.records:
        parts["val"] = sets.unseen(validated, seen["train"])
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
    model: Recogniser | Baseline, sets: Sets, parts: Mapping[str, Index], settings: EvaluateSettings
) -> tuple[dict[str, Result], dict[str, Any]]:
    parts = dict(pair for item in parts.items() for pair in with_robustness(*item, model.classes))
    if isinstance(model, Recogniser):
        use_landmarks = settings.eval.landmarks == "dataset"
        store = FaceStore(
            model.encoder,
            model.landmark_net,
            sets.cache,
            use_landmarks,
            _uses_references(model, settings),
        )
        cases = {part: store.cases(sets, part, each, model.classes) for part, each in parts.items()}
        scored = score_network(model, cases)
        return scored, worst_mistakes(model, scored, cases, store)
    results = {}
    for part, each in parts.items():
        index = each.of_classes(model.classes)
        faces = read_faces(index.records, model.textures, sets.cache, model.landmark_net)
        results[part] = baseline_result(model, sets, part, index, faces)
    return results, {}


def _digest(model: Recogniser | Baseline) -> str:
    if isinstance(model, Recogniser):
        return weights_digest(model)
    return digest(*(machine.svm.weights for machine in model.classifier.machines.values()))

"""`fer3dnet baseline`."""

from collections.abc import Sequence

import numpy as np

from fer3dnet.baseline.descriptors import Face
from fer3dnet.baseline.faces import read_faces
from fer3dnet.baseline.methods import tabled_methods
from fer3dnet.baseline.study import Study
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.emotions import emotions_among
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json, write_text
from fer3dnet.datasets.cases import Images, labelled_cases, surface_images
from fer3dnet.datasets.records import Index
from fer3dnet.datasets.splits import Split
from fer3dnet.headmodel.face import embedded_anchors
from fer3dnet.inference.baseline import Baseline
from fer3dnet.inference.checkpoint import BEST
from fer3dnet.inference.loading import load_network
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.li import li_tables, ranking_picture, tables_page
from fer3dnet.reports.metrics import confusion_matrix
from fer3dnet.reports.results import Result, describe_cases, failure_counts
from fer3dnet.workflows.baseline_plan import check_helper, planned, seen_by
from fer3dnet.workflows.evaluate import weights_digest, write_scores
from fer3dnet.workflows.run_folder import RunFolder
from fer3dnet.workflows.sets import SEEN, Sets
from fer3dnet.workflows.settings import BaselineSettings

MAX_SCANS = 10_000  # Their distances grow with the square, and take 6 GB at this many.


def baseline(settings: BaselineSettings) -> float:
    """Train and test the SVMs of Li et al. in every fold of a protocol, and keep one set of them.

    Returns:
        The balanced accuracy in the cross-validation that tuned them.
    """
    options = settings.baseline
    sets, plan = planned(settings)
    involved = {name for fold in plan.folds for name in fold.tune + fold.train + fold.test}
    records = sets.data.of_subjects(involved | {*plan.outside}).records
    if len(records) > MAX_SCANS:
        raise InputError(f"the baseline takes at most {MAX_SCANS:,} scans, not {len(records):,}")
    network = load_network(options.network) if options.network else None
    if network:
        check_helper(network, sets, plan.folds)

    faces = read_faces(records, options.uses_texture, sets.cache)
    classes = emotions_among(record.emotion for record in faces.records)
    if network and network.classes != classes:
        raise InputError("its classes are not those of the data", options.network)
    seen = sets.traces(plan.learnt.train) + seen_by(network)
    cross = sets.unseen(sets.cross, seen).of_emotions(classes)
    others = read_faces(cross.records, options.uses_texture, sets.cache)
    if sets.cross.records and not others.records:
        raise InputError(f"no cross scan can be used, of {cross}")
    folder = RunFolder(
        settings,
        scans=sets.digest(),
        subjects=digest(*plan.splits),
        textures=digest(*(face.photograph for face in faces.items + others.items)),
        weights=weights_digest(network) if network else None,
    )
    if folder.already_done():
        return folder.validation_score()

    with folder.claimed():
        study = Study(faces, plan.folds, plan.outside, plan.final, options, sets.cache)
        model = Baseline(classes, embedded_anchors(), study.describer, study.classifier(), network)
        model.save(folder.path / BEST, sets.provenance(plan.learnt))
        write_json(folder.path / "split.json", plan.splits[0].model_dump())
        if len(plan.splits) > 1:
            write_json(folder.path / "splits.json", [split.model_dump() for split in plan.splits])
        results, notes = _own_results(study, model, sets, plan.splits), study.notes()
        if others.records:
            cases = labelled_cases(cross, others.records, others.failures, classes)
            results["cross"] = Result(cases, _scores(study, model, others.items), classes)
            if lacking := model.textures * sum(face.photograph is None for face in others.items):
                notes.append(f"{lacking:,} cross-dataset scans have no texture.")
        _report(study, results, notes, sets, plan.splits[0])
    return folder.validation_score()


def _own_results(
    study: Study, model: Baseline, sets: Sets, splits: Sequence[Split]
) -> dict[str, Result]:
    faces, classes = study.faces, study.classes

    def result(index: Index, rows: Indices, scores: Floats) -> Result:
        records = [faces.records[row] for row in rows]
        cases = labelled_cases(index, records, _failures(study, index), classes)
        return Result(cases, scores, classes)

    helped = None
    if model.network:
        images = _images(model.network, faces.items, sets.cache)
        helped = model.network.probabilities(len(faces.items), images)[study.tested]
    listed = sets.data.of_subjects({name for split in splits for name in split.test})
    tested = listed.of_subjects({name for fold in study.folds for name in fold.test})
    tuners, scores = sets.data.of_subjects(study.folds[0].tune), study.test_scores(helped)
    return {
        "val": result(tuners, study.tuned, study.held_out_scores()),
        "test": result(listed.only(tested.records, SEEN), study.tested, scores),
    }


def _scores(study: Study, model: Baseline, faces: Sequence[Face]) -> Floats:
    """Return what `predict` would say of some faces, working through the cache."""
    inputs = study.describe(faces)
    if model.network:
        images = _images(model.network, faces, study.cache)(np.arange(len(faces)))
        inputs = [{**each, "image": image} for each, image in zip(inputs, images, strict=True)]
    return model.classify(inputs)


def _images(network: Recogniser, faces: Sequence[Face], cache: Cache) -> Images:
    return surface_images([face.surface for face in faces], network.description.view, cache)


def _failures(study: Study, index: Index) -> list[InputError]:
    paths = {record.path for record in index.records}
    return [error for error in study.faces.failures if error.path in paths]


def _report(
    study: Study, results: dict[str, Result], notes: list[str], sets: Sets, split: Split
) -> None:
    folder, ranked = sets.settings.run_dir, study.ranked_landmarks()
    confusions = {}
    for method in tabled_methods(study.method.descriptors):
        labels, scores = study.complete_answers(method)
        if len(labels):
            confusions[method] = confusion_matrix(labels, scores.argmax(1), len(study.classes))
    tables = li_tables(confusions, study.classes)
    picture = ranking_picture(ranked, study.examples())
    failures = _failures(study, sets.data.of_subjects(study.final))
    measured = f"Measured on {describe_cases(results['test'].metrics)}. Rows are the true emotion."
    write_text(folder / "tables.md", tables_page(tables, [measured, *notes[1:]]))
    write_bytes(folder / "landmarks.png", picture)
    facts = {
        "train": {
            "count": len(study.corpus.rows(study.final)),
            **failure_counts(sets.data.skipped, failures),
        },
        "trainings": len(study.folds),
        "notes": notes,
        "baseline": study.facts(ranked),
    }
    sections = {"tables": tables, "ranking": picture}
    write_scores(folder, results, sets.settings, split.model_dump(), facts, **sections)
    print(f"The paper's tables: {folder / 'tables.md'}")

"""`fer3dnet baseline`."""

from collections.abc import Sequence

import numpy as np

from fer3dnet.baseline.faces import read_faces
from fer3dnet.baseline.folds import Fold, outside_subjects
from fer3dnet.baseline.methods import tabled_methods
from fer3dnet.baseline.study import Study
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_json, write_text
from fer3dnet.datasets.cases import labelled_cases, surface_images
from fer3dnet.datasets.records import Index
from fer3dnet.datasets.splits import Split, make_splits
from fer3dnet.headmodel.face import embedded_anchors
from fer3dnet.inference.baseline import Baseline
from fer3dnet.inference.checkpoint import BEST
from fer3dnet.inference.loading import load_network
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.li import li_tables, ranking_picture, tables_page
from fer3dnet.reports.metrics import confusion_matrix
from fer3dnet.reports.results import Result, describe_cases, failure_counts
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
    sets, options = Sets(settings), settings.baseline
    splits = make_splits(sets.data, settings.split)
    in_folds = settings.split.kind == "folds"
    outside = [outside_subjects(split, sets.data.subjects, in_folds) for split in splits]
    folds = [_fold(sets, *pair, options.tuning) for pair in zip(splits, outside, strict=True)]
    # After several folds, no single one's SVMs are the result: those kept learn from them all.
    final = folds[0].train + (splits[0].test if len(splits) > 1 else ())
    kept = Split(train=tuple(sorted({*final, *outside[0]})), val=(), test=())
    network = load_network(options.network) if options.network else None
    if network:
        _check_helper(network, sets, folds)

    involved = {name for fold in folds for name in fold.tune + fold.train + fold.test}
    index = sets.data.of_subjects(involved | {*outside[0]})
    if len(index.records) > MAX_SCANS:
        raise InputError(
            f"the baseline takes at most {MAX_SCANS:,} scans, not {len(index.records):,}"
        )
    faces = read_faces(index.records, options.uses_texture, sets.cache)
    textures = digest(*(face.photograph for face in faces.items))
    weights = weights_digest(network) if network else None
    folder = RunFolder(
        settings, scans=sets.digest(), subjects=digest(*splits), textures=textures, weights=weights
    )
    if not folder.already_done():
        with folder.claimed():
            study = Study(faces, folds, outside[0], final, options, sets.cache)
            if network and network.classes != study.classes:
                raise InputError("its classes are not those of the data", options.network)
            model = Baseline(
                study.classes, embedded_anchors(), study.describer, study.classifier(), network
            )
            model.save(folder.path / BEST, sets.provenance(kept))
            write_json(folder.path / "split.json", splits[0].model_dump())
            if len(splits) > 1:
                write_json(folder.path / "splits.json", [split.model_dump() for split in splits])
            results = _own_results(study, model, sets, splits)
            notes = study.notes()
            if sets.cross.records:
                cross = sets.unseen(sets.cross, sets.traces(kept.train) + _seen_by(network))
                results["cross"], more = _cross_result(study, model, sets, cross)
                notes += more
            _report(study, results, notes, sets, splits[0])
    return folder.validation_score()


def _fold(sets: Sets, split: Split, outside: tuple[str, ...], tuning: str) -> Fold:
    train = tuple(sorted(split.train + split.val))
    tune = outside if tuning == "outside" else train
    unseen = sets.unseen(sets.data.of_subjects(split.test), sets.traces(tune + train))
    return Fold(tune, train, tuple(unseen.subjects))


def _seen_by(network: Recogniser | None) -> list[str]:
    traces = network.description.provenance["traces"] if network else {}
    return [trace for part in traces.values() for trace in part]


def _check_helper(network: Recogniser, sets: Sets, folds: Sequence[Fold]) -> None:
    tested = {name for fold in folds for name in fold.test}
    if seen := tested - {*sets.unseen(sets.data.of_subjects(tested), _seen_by(network)).subjects}:
        raise InputError(
            f"baseline.network has seen {len(seen)} of the test subjects. Give its own split: "
            "split=file split.path=RUN/split.json"
        )


def _own_results(
    study: Study, model: Baseline, sets: Sets, splits: Sequence[Split]
) -> dict[str, Result]:
    faces, classes = study.faces, study.classes

    def result(index: Index, rows: Indices, scores: Floats) -> Result:
        records = [faces.records[row] for row in rows]
        return Result(
            labelled_cases(index, records, _failures(study, index), classes), scores, classes
        )

    helped = None
    if model.network:
        surfaces = [face.surface for face in faces.items]
        images = surface_images(surfaces, model.network.description.view, sets.cache)
        helped = model.network.probabilities(len(surfaces), images)[study.tested]
    listed = sets.data.of_subjects({name for split in splits for name in split.test})
    tested = listed.of_subjects({name for fold in study.folds for name in fold.test})
    return {
        "val": result(
            sets.data.of_subjects(study.folds[0].tune), study.tuned, study.held_out_scores()
        ),
        "test": result(
            listed.only(tested.records, SEEN), study.tested, study.test_scores(study.method, helped)
        ),
    }


def _cross_result(
    study: Study, model: Baseline, sets: Sets, index: Index
) -> tuple[Result, list[str]]:
    """Score the kept SVMs on another set. Also returns a note, if some of it lacked a texture."""
    index = index.of_emotions(study.classes)
    faces = read_faces(index.records, model.textures, sets.cache)
    if not faces.records:
        raise InputError(f"no cross scan can be used, of {index}")
    inputs = study.describe(faces.items)
    if model.network:
        surfaces = [face.surface for face in faces.items]
        draw = surface_images(surfaces, model.network.description.view, sets.cache)
        images = draw(np.arange(len(inputs)))
        inputs = [{**each, "image": image} for each, image in zip(inputs, images, strict=True)]
    cases = labelled_cases(index, faces.records, faces.failures, study.classes)
    lacking = model.textures * sum(face.photograph is None for face in faces.items)
    note = f"{lacking:,} cross-dataset scans have no texture, and are judged by shape."
    return Result(cases, model.classify(inputs), study.classes), [note] if lacking else []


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
        confusions[method] = confusion_matrix(labels, scores.argmax(1), len(study.classes))
    tables, picture = (
        li_tables(confusions, study.classes),
        ranking_picture(ranked, study.examples()),
    )
    measured = f"Measured on {describe_cases(results['test'].metrics)}. Rows are the true emotion."
    write_text(folder / "tables.md", tables_page(tables, [measured, *notes[1:]]))
    write_bytes(folder / "landmarks.png", picture)
    facts = {
        "train": {
            "count": len(study.corpus.rows(study.final)),
            **failure_counts(
                sets.data.skipped, _failures(study, sets.data.of_subjects(study.final))
            ),
        },
        "trainings": len(study.folds),
        "notes": notes,
        "baseline": study.facts(ranked),
    }
    sections = {"tables": tables, "ranking": picture}
    write_scores(folder, results, sets.settings, split.model_dump(), facts, **sections)
    print(f"The paper's tables: {folder / 'tables.md'}")

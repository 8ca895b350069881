"""`fer3dnet baseline`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.baseline.descriptors import Face
from fer3dnet.baseline.faces import described, read_faces
from fer3dnet.baseline.methods import tabled_methods
from fer3dnet.baseline.study import Helper, Study
from fer3dnet.core.arrays import Floats
from fer3dnet.core.cache import digest
from fer3dnet.core.emotions import classes_among
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_bytes, write_text
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.cases import Cases, Inputs
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.registrar import Prepared
from fer3dnet.datasets.sets import SEEN, Sets
from fer3dnet.datasets.splits import Split
from fer3dnet.evaluation.metrics import confusion_matrix
from fer3dnet.evaluation.results import Result, failure_counts
from fer3dnet.inference.baseline import Baseline
from fer3dnet.inference.loading import load_network
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.li import li_tables, ranking_picture, tables_page
from fer3dnet.reports.summary import describe_cases
from fer3dnet.training.checkpoint import BEST
from fer3dnet.training.store import FaceStore
from fer3dnet.workflows.baseline_plan import check_helper, planned, seen_by
from fer3dnet.workflows.run_folder import RunFolder
from fer3dnet.workflows.scoring import weights_digest, write_scores
from fer3dnet.workflows.settings import BaselineSettings
from fer3dnet.workflows.unused import check_scoring

MAX_SCANS = 10_000  # Their distances grow with the square, and take 6 GB at this many.


def baseline(settings: BaselineSettings) -> float:
    """Train and test the SVMs of Li et al. in every fold of a protocol, and keep one set of them.

    Returns:
        The balanced accuracy in the cross-validation that tuned them.
    """
    options = settings.baseline
    sets, plan = planned(settings)
    check_scoring(settings, sets, takes_reference=False)
    network = load_network(options.network, trust=settings.trust) if options.network else None
    if network:
        check_helper(network, sets, plan.folds)
        sets.data = sets.data.spelt_as(network.classes)
    involved = {name for fold in plan.folds for name in fold.tune + fold.train + fold.test}
    records = sets.data.of_subjects(involved | {*plan.outside}).records
    if len(records) > MAX_SCANS:
        raise InputError(f"the baseline takes at most {MAX_SCANS:,} scans, not {len(records):,}")

    landmark_net = network.landmark_net if network else load_landmark_net()
    faces = read_faces(records, options.uses_texture, sets.cache, landmark_net)
    classes = classes_among(record.label for record in faces.records)
    if network and network.classes != classes:
        raise InputError("its classes are not those of the data", options.network)
    seen = sets.fingerprints(plan.learnt.train) + seen_by(network)
    cross = sets.unseen(sets.cross, seen).of_classes(classes)
    others = read_faces(cross.records, options.uses_texture, sets.cache, landmark_net)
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
        helper = _helper(network, faces, sets) if network else None
        model = Baseline(
            classes, landmark_net, study.describer, study.classifier(helper), network,
            sets.provenance(plan.learnt, settings.model_dump(mode="json")),
        )  # fmt: skip
        model.save(folder.path / BEST)
        results = _own_results(
            study, helper, sets, plan.splits, partial(_cases, model, sets, faces)
        )
        if others.records:
            results["cross"] = baseline_result(model, sets, "cross", cross, others)
        failures = [error for record, error in faces.errors.items() if record.subject in plan.final]
        _report(study, results, settings, sets, plan.splits, failures)
    return folder.validation_score()


def baseline_result(
    model: Baseline, sets: Sets, part: str, index: Index, faces: Prepared[Face]
) -> Result:
    """Return what `predict` would say of an index's faces, working through the cache."""
    cases = _cases(model, sets, faces, part, index)
    if not faces.records:
        return Result(cases, np.empty((0, len(model.classes)), np.float32), model.classes)
    inputs = described(faces.items, model.describer, sets.cache)
    if model.network:
        images = _inputs(model.network, faces.records, sets)(np.arange(len(inputs)))
        inputs = [{**each, "image": image} for each, image in zip(inputs, images, strict=True)]
    return Result(cases, model.classify(inputs), model.classes)


def _cases(model: Baseline, sets: Sets, faces: Prepared[Face], part: str, index: Index) -> Cases:
    cases = sets.cases(part, index, faces.errors, model.classes)
    pairs = zip(faces.records, faces.items, strict=True)
    plain = {record for record, face in pairs if model.textures and face.photograph is None}
    return replace(cases, without_colour=sum(record in plain for record in cases.records))


def _own_results(
    study: Study,
    helper: Helper | None,
    sets: Sets,
    splits: Sequence[Split],
    cases: Callable[[str, Index], Cases],
) -> dict[str, Result]:
    def result(part: str, index: Index, probabilities: Floats) -> Result:
        return Result(cases(part, index.of_classes(study.classes)), probabilities, study.classes)

    tested = {name for fold in study.folds for name in fold.test}
    listed = sets.data.of_subjects({name for split in splits for name in split.test})
    listed = listed.leaving_out(lambda record: record.subject not in tested, SEEN)
    asked = [record for fold in study.folds for record in listed.of_subjects(fold.test).records]
    tuners = sets.data.of_subjects(study.folds[0].tune)
    return {
        "val": result("val", tuners, study.held_out_probabilities()),
        "test": result("test", replace(listed, records=asked), study.test_probabilities(helper)),
    }


def _helper(network: Recogniser, faces: Prepared[Face], sets: Sets) -> Helper:
    unseen = sets.unseen(sets.data, network.provenance["fingerprints"]["train"])
    probabilities = network.probabilities(len(faces.items), _inputs(network, faces.records, sets))
    return Helper(probabilities, {*sets.data.subjects} - {*unseen.subjects})


def _inputs(network: Recogniser, records: Sequence[Record], sets: Sets) -> Inputs:
    """The network's inputs, without a reference, as the baseline has none either."""
    store, join = (
        FaceStore(network.encoder, network.landmark_net, sets.cache),
        network.encoder.model_input,
    )
    return lambda some: np.array(thread_map(lambda n: join(store.encoded(records[n])), [*some]))


def _report(
    study: Study,
    results: dict[str, Result],
    settings: BaselineSettings,
    sets: Sets,
    splits: Sequence[Split],
    failures: Sequence[InputError],
) -> None:
    folder, ranked, notes = settings.run_dir, study.ranked_landmarks(), study.notes()
    confusions = {}
    for method in tabled_methods(study.method.descriptors):
        labels, scores = study.complete_answers(method)
        if len(labels):
            confusions[method] = confusion_matrix(labels, scores.argmax(1), len(study.classes))
            confusions[method][:, -1] = results["test"].metrics["failed_by_class"]
    tables = li_tables(confusions, study.classes)
    picture = ranking_picture(ranked, study.examples())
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
    write_scores(settings, results, splits, facts, tables=tables, ranking=picture)
    print(f"The tables of Li et al.: {folder / 'tables.md'}")

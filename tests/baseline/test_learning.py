import numpy as np
import pytest
from sklearn.svm import SVC

from fer3dnet.align.correspondence import landmarks_of
from fer3dnet.baseline.cascade import RIDGE, Regression
from fer3dnet.baseline.descriptors import THE_49
from fer3dnet.baseline.faces import learnt_cascade, read_faces
from fer3dnet.baseline.ranking import ranked_landmarks, weak_inputs
from fer3dnet.baseline.svm import fit_svm, squared_distances, tune_svm
from fer3dnet.core.cache import Cache
from fer3dnet.datasets import BU3DFE


def test_the_incremental_update_equals_retraining_on_the_union():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(90, 40)), rng.normal(size=(90, 5))
    regression = Regression.untrained(40, 5)
    for part in np.split(np.arange(90), [1, 30]):
        regression = regression.updated(features[part], targets[part])
    whole = np.linalg.solve(features.T @ features + RIDGE * np.eye(40), features.T @ targets)
    assert regression.weights == pytest.approx(whole, abs=1e-10)


def test_the_cascade_finds_the_landmarks_of_unseen_people(sets):
    index = BU3DFE(sets.studio).index(Cache())
    faces = dict(zip(index.records, read_faces(index.records, True, Cache()).items, strict=True))
    unseen = index.of_subjects(index.subjects[:2]).records
    cascade = learnt_cascade({r: face for r, face in faces.items() if r not in unseen}, Cache())
    true = np.array([landmarks_of(faces[record].surface)[THE_49, :2] for record in unseen])
    found = np.array([cascade.locate(faces[record].photograph) for record in unseen])
    error, start = (np.linalg.norm(g - true, axis=2).mean() for g in (found, true.mean(0)))
    assert error < min(2, 0.7 * start)


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_an_svm_on_distances_is_scikit_learns_on_the_features(classes):
    rng = np.random.default_rng(classes)
    labels = rng.integers(classes, size=150)
    points = rng.normal(size=(150, 6)) + 1.5 * np.eye(6)[labels]
    kernel = np.exp(-0.1 * squared_distances(points, points[:100]).astype(float))
    svm = fit_svm(kernel[:100], labels[:100], 4)
    plain = SVC(C=4, gamma=0.1, class_weight="balanced", decision_function_shape="ovo")
    expected = plain.fit(points[:100], labels[:100]).decision_function(points[100:])
    margins = svm.margins(kernel[100:])
    assert margins == pytest.approx(-expected[:, None] if classes == 2 else expected, abs=0.01)
    probabilities = svm.probabilities(margins, 3, classes + 1)
    assert probabilities.sum(1) == pytest.approx(1)
    assert not probabilities[:, -1].any()
    assert np.mean(probabilities.argmax(1) == plain.predict(points[100:])) >= 0.9


def test_tuning_holds_out_whole_subjects():
    rng = np.random.default_rng(0)
    labels, people = np.repeat(rng.integers(2, size=40), 3), np.repeat(np.arange(40), 3)
    points = rng.normal(size=(40, 50))[people]  # Only a subject's other scans tell their label.
    distances = squared_distances(points, points)
    by_subject, by_scan = (
        np.mean(tune_svm(distances, labels, names.astype(str), 2, 5)[1].argmax(1) == labels)
        for names in (people, np.arange(120))
    )
    assert by_subject < 0.75 < 0.9 < by_scan


def test_boosting_prefers_a_complement_to_a_copy_of_the_best_landmark():
    rng = np.random.default_rng(0)
    shows = rng.random(600) < 0.3
    descriptors = rng.normal(size=(600, 8, 30))
    descriptors[:, 5, 0] += 3 * shows
    descriptors[:, 6] = descriptors[:, 5]
    descriptors[:, 2, 7] += 2.2 * shows
    assert ranked_landmarks(weak_inputs(descriptors), shows, 2).tolist() == [5, 2]

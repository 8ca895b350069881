"""The parts of Li et al.'s baseline, beside their literal versions, libigl and scikit-learn."""

import numpy as np
from sklearn.svm import SVC

from benchmarks import literal
from benchmarks.harness import Bench, report, report_ratio, seconds
from fer3dnet import read_scan
from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.baseline.cascade import Cascade
from fer3dnet.baseline.corpus import Corpus, stacked
from fer3dnet.baseline.curvature import principal_curvatures, two_rings
from fer3dnet.baseline.descriptors import THE_49, Describer, Face, even_mesh
from fer3dnet.baseline.faces import described, learnt_cascade, read_faces
from fer3dnet.baseline.fusion import TITLES
from fer3dnet.baseline.hsog import hsog
from fer3dnet.baseline.mesh_histograms import mesh_histograms
from fer3dnet.baseline.svm import Tuning
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.mesh import transformed, vertex_normals
from fer3dnet.core.threads import one_blas_thread
from fer3dnet.datasets import BU3DFE, Record


def _protocol_two(bench: Bench) -> tuple[dict[Record, Face], Cascade, Cache]:
    """Return the faces of 60% of the subjects, and a cascade that was trained on the others."""
    cache, root = Cache(bench.scratch / "cache"), bench.root / "studio"
    index = BU3DFE(root, levels=(3, 4), neutral=False).index(cache)
    read = read_faces(index.records, True, cache)
    if any(face.photograph is None for face in read.items):
        raise SystemExit(
            "the baseline's benchmarks need textures: see fer3dnet simulate --textures"
        )
    outside = {subject for at, subject in enumerate(index.subjects) if at % 5 < 2}
    faces = dict(zip(read.records, read.items, strict=True))
    cascade = learnt_cascade({r: f for r, f in faces.items() if r.subject in outside}, cache)
    return {r: f for r, f in faces.items() if r.subject not in outside}, cascade, cache


def cascade(bench: Bench) -> None:
    """Measure iPar-CLR's landmarks of unseen subjects against the true ones, in the image plane."""
    faces, trained, _ = _protocol_two(bench)
    errors = []
    for record, face in faces.items():
        truth = np.load(bench.root / "truth" / f"{record.path.name[:12]}.npz")["landmarks"]
        marks = transformed(truth, np.linalg.inv(face.surface.placement))[:, :2]
        guesses = np.array([trained.locate(face.photograph), trained.mean.reshape(-1, 2)])
        misses = np.linalg.norm(guesses - marks[THE_49], axis=2).mean(1)
        errors.append(misses / np.linalg.norm(marks[45] - marks[36]))
    found, start = np.mean(errors, 0)
    report(
        f"iPar-CLR's error on {len(errors)} scans, of the distance between the outer eye corners",
        f"{found:.1%}, at worst {np.max(errors, 0)[0]:.1%}; the mean shape {start:.1%}",
    )


def descriptors(bench: Bench) -> None:
    """Time the descriptors, the curvature and the protocol, each on one thread."""
    import igl

    faces, trained, cache = _protocol_two(bench)
    found = described(list(faces.values()), Describer(trained), cache)
    face, marks = next(iter(faces.values())), found[0]["landmarks"]
    patches, mesh = (
        (face.photograph, marks + np.array([TIP_COL, TIP_ROW])),
        even_mesh(face.surface, marks),
    )
    with one_blas_thread():
        ours, theirs = seconds(lambda: hsog(*patches), 20), seconds(lambda: literal.hsog(*patches))
        report_ratio("HSOG of a face", ours, "literal NumPy", theirs)
        ours = seconds(lambda: mesh_histograms(*mesh), 20)
        theirs = seconds(lambda: literal.mesh_histograms(*mesh))
        report_ratio("meshHOG and meshHOS of a face", ours, "literal NumPy", theirs)

        for path in (bench.studio()[0], bench.field()[0]):
            scan = read_scan(path)
            points, triangles = scan.vertices, scan.triangles

            def curvatures(points: np.ndarray = points, triangles: np.ndarray = triangles) -> None:
                rings = two_rings(triangles, len(points))
                principal_curvatures(points, vertex_normals(points, triangles), rings)

            given = points, triangles.astype(np.int64), 2, True
            theirs = seconds(lambda given=given: igl.principal_curvature(*given))
            what = f"Curvature at {len(points):,} vertices"
            report_ratio(what, seconds(curvatures, 5), "libigl", theirs)
        _protocol(list(faces), found)


def _protocol(records: list[Record], found: list[dict[str, np.ndarray]]) -> None:
    """Train and test the four descriptors' SVMs in three folds. Our time includes the distances."""
    labels = np.array([EMOTIONS.index(record.label) - 1 for record in records])
    subjects = [record.subject for record in records]
    fold_of, tuning = np.unique(subjects, return_inverse=True)[1] % 10, Tuning(16, 0.5, 2)
    folds = [(np.flatnonzero(fold_of != fold), fold_of == fold) for fold in range(3)]
    answers: dict[str, list[np.ndarray]] = {}

    def ours() -> None:
        corpus, answers["ours"] = Corpus(found, TITLES, labels, subjects, 6), []
        for name in TITLES:
            distances = corpus.distances((name,))
            for train, test in folds:
                scores = corpus.train(distances, train, tuning).scores(distances[test], 6)
                answers["ours"].append(scores.argmax(1))

    def theirs() -> None:
        answers["theirs"] = []
        for vectors in (stacked(found, name).astype(np.float64) for name in TITLES):
            for train, test in folds:
                svm = SVC(C=tuning.C, gamma=tuning.gamma).fit(vectors[train], labels[train])
                answers["theirs"].append(svm.predict(vectors[test]))

    report_ratio(
        "Four SVMs in three folds", seconds(ours), "SVC on the features", seconds(theirs, 1)
    )
    same = np.mean(np.concatenate(answers["ours"]) == np.concatenate(answers["theirs"]))
    report("Their answers that are the same", f"{same:.1%}")

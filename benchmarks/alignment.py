"""Automatic landmarks, and whether a verdict survives the way a scan is stored."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.harness import Bench, report
from benchmarks.scoring import truth_of
from fer3dnet import InputError, Scan, find_landmarks, load_model, read_scan
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import attempt
from fer3dnet.core.threads import thread_map
from fer3dnet.headmodel.model import INNER_LANDMARKS, NOSE_TIP


def landmarks(bench: Bench) -> None:
    """Find the landmarks of every scan from its geometry alone."""

    def misses(path: Path) -> Floats:
        found = find_landmarks(read_scan(path))
        return np.linalg.norm(found - truth_of(bench.root, path)["landmarks"], axis=1)

    for name, paths in (("studio", bench.studio()), ("field", bench.field())):
        results = thread_map(lambda path: attempt(misses, path), paths)
        errors = np.array([result for result in results if not isinstance(result, InputError)])
        report(
            f"Landmarks, {len(paths):,} {name} scans",
            f"inner 51 off by {errors[:, INNER_LANDMARKS].mean():.2f} mm; nose tip within 5 mm on "
            f"{np.sum(errors[:, NOSE_TIP] < 5) / len(paths):.1%}; "
            f"{len(paths) - len(errors)} refused",
        )


def _turned(scan: Scan, axis: str, degrees: float) -> Scan:
    return Scan(
        Rotation.from_euler(axis, degrees, degrees=True).apply(scan.vertices), scan.triangles
    )


def _cropped(scan: Scan) -> Scan:
    """Take 10 mm off the left, right, top and bottom, given a face about 90 mm between the eyes."""
    marks = find_landmarks(scan)
    width = np.linalg.norm(marks[45] - marks[36])
    margin = 10 if 60 < width < 130 else width / 9
    flat = scan.vertices[:, :2]
    kept = ((flat > flat.min(0) + margin) & (flat < flat.max(0) - margin)).all(1)
    return Scan(
        scan.vertices[kept], (kept.cumsum() - 1)[scan.triangles[kept[scan.triangles].all(1)]]
    )


GUISES: dict[str, Callable[[Scan], Scan]] = {
    "cropped by 10 mm": _cropped,
    "in metres": lambda scan: Scan(scan.vertices / 1000, scan.triangles),
    "moved 1,500 mm": lambda scan: Scan(scan.vertices + np.array([0, 0, -1500]), scan.triangles),
    "z up": lambda scan: _turned(scan, "x", 90),
    "turned 30 degrees": lambda scan: _turned(scan, "y", 30),
    "flipped winding": lambda scan: Scan(scan.vertices, scan.triangles[:, ::-1]),
    "shuffled cloud": lambda scan: Scan(np.random.default_rng(0).permutation(scan.vertices)),
}


def invariance(bench: Bench) -> None:
    """Classify 30 expressive scans and the real ones in each guise; needs --checkpoint."""
    model = load_model(bench.checkpoint)
    peaks = [path for path in bench.studio() if path.name[8:10] == "04"][::37][:15]
    shown = [path for path in bench.field() if "_E_" in path.name][::29][:15]
    scans = [read_scan(path) for path in (*peaks, *shown, *bench.real_scans)]
    plain, same, shifts = model.predict(scans), [], []
    for name, guise in GUISES.items():
        for before, after in zip(plain, model.predict(list(map(guise, scans))), strict=True):
            same.append(before.emotion == after.emotion and not after.error)
            shifts.append(
                max(abs(p - after.probabilities.get(k, 0)) for k, p in before.probabilities.items())
            )
        last = slice(-len(scans), None)
        report(
            name.capitalize(),
            f"same class {sum(same[last])} of {len(scans)}; "
            f"largest change of a probability {np.mean(shifts[last]):.3f} on average",
        )
    report("All guises", f"same class {np.mean(same):.1%}; change {np.mean(shifts):.3f}")
    for path, verdict in zip(bench.real_scans, plain[len(peaks) + len(shown) :], strict=True):
        report(
            f"Verdict on {path.name}",
            f"{verdict.emotion}, {max(verdict.probabilities.values()):.2f}",
        )

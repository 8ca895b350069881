"""Automatic landmarks, and registration and recognition under hard conditions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, report
from benchmarks.scoring import truth_of
from fer3dnet import InputError, find_landmarks, load_model, read_scan
from fer3dnet.align.correspondence import landmarks_of
from fer3dnet.align.register import register
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import attempt
from fer3dnet.core.mesh import transformed
from fer3dnet.core.threads import thread_map
from fer3dnet.headmodel.model import INNER_LANDMARKS, NOSE_TIP
from fer3dnet.inference.predictor import Predictor

CONDITIONS = (
    "clean", "empty_mouth", "bridged_mouth", "any_scale", "coarse", "pitch25", "yaw30", "yaw45",
    "hand", "depth_camera", "depth_png", "yaw60",
)  # fmt: skip


def landmarks(bench: Bench) -> None:
    """Find the landmarks of every scan from its geometry alone."""

    def misses(path: Path) -> Floats:
        found = find_landmarks(read_scan(path))
        return np.linalg.norm(found - truth_of(bench.root, path)["landmarks"], axis=1)

    for name, paths in (
        ("studio", bench.studio()),
        ("field", sorted(bench.root.glob("field/*/*/*.bnt"))),
    ):
        results = thread_map(lambda path: attempt(misses, path), paths)
        errors = np.array([result for result in results if not isinstance(result, InputError)])
        report(
            f"Landmarks, {len(paths):,} {name} scans",
            f"inner 51 off by {errors[:, INNER_LANDMARKS].mean():.2f} mm; nose tip within 5 mm on "
            f"{np.sum(errors[:, NOSE_TIP] < 5) / len(paths):.1%}; "
            f"{len(paths) - len(errors)} refused",
        )


@dataclass
class _Outcome:
    emotion: str
    landmarks_mm: float
    lip_gap_mm: float
    quality: float
    probabilities: Floats


def conditions(bench: Bench) -> None:
    """Register and classify the same faces under each condition. A refusal counts as wrong."""
    model, clean = load_model(bench.checkpoint), {}
    for condition in CONDITIONS:
        folder = bench.conditions / condition
        paths = sorted([*folder.glob("*/*.ply"), *folder.glob("*/*.png")])
        results = thread_map(lambda path: attempt(lambda p: _outcome(model, p), path), paths)
        done = {
            (path.parent.name, path.stem): result
            for path, result in zip(paths, results, strict=True)
            if isinstance(result, _Outcome)
        }
        clean = clean or done
        outcomes = done.values()
        right = sum(model.classes[each.probabilities.argmax()] == each.emotion for each in outcomes)
        gaps = [each.lip_gap_mm for each in outcomes if each.emotion == "surprise"]
        quality = np.mean([each.quality for each in outcomes])
        changes = [
            np.abs(done[k].probabilities - clean[k].probabilities).max()
            for k in done.keys() & clean
        ]
        report(
            condition,
            f"{len(paths) - len(done)} of {len(paths)} refused; inner landmarks off by "
            f"{np.mean([each.landmarks_mm for each in outcomes]):.2f} mm; lip gap in surprise by "
            f"{np.abs(gaps).mean():.1f} mm; accuracy {right / len(paths):.1%}; largest change of a "
            f"probability {np.mean(changes):.3f}; quality {quality:.2f}",
        )


def _outcome(model: Predictor, path: Path) -> _Outcome:
    scan, (condition, emotion) = read_scan(path), path.parts[-3:-1]
    surface, is_png = register(scan, model.landmark_net), condition == "depth_png"
    # A depth image shows the depth camera's frame, but is read in mm.
    truth = np.load(
        path.parents[2]
        / "truth"
        / ("depth_camera" if is_png else condition)
        / emotion
        / f"{path.stem}.npz"
    )
    true = truth["landmarks"] * truth["unit_mm"]
    found = transformed(landmarks_of(surface), surface.placement) * (
        1 if is_png else truth["unit_mm"]
    )
    return _Outcome(
        emotion,
        np.linalg.norm(found - true, axis=1)[INNER_LANDMARKS].mean(),
        np.linalg.norm(found[62] - found[66]) - np.linalg.norm(true[62] - true[66]),
        surface.quality,
        model.classify([model.input_of(scan, surface)])[0],
    )

"""Simulated subjects, written as BU-3DFE and Bosphorus lay out theirs."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import atomic, write_bytes, write_text
from fer3dnet.core.mesh import grid_polygons
from fer3dnet.core.threads import thread_map
from fer3dnet.headmodel.model import HeadModel
from fer3dnet.scans.bnd import format_bnd
from fer3dnet.scans.bnt import format_bnt
from fer3dnet.scans.codes import BOSPHORUS_CODES, BU3DFE_CODES
from fer3dnet.scans.lm3 import IBUG_POINTS, format_lm3
from fer3dnet.scans.vrml import format_vrml
from fer3dnet.simulate.acting import Actor, draw_manner
from fer3dnet.simulate.action_units import (
    OCCLUSION_SCANS,
    POSE_SCANS,
    Take,
    chosen_codes,
    code_rng,
    stage,
)
from fer3dnet.simulate.camera import Camera, complexion, picture_file
from fer3dnet.simulate.scanner import FIELD, STUDIO

Layout = Literal["bu3dfe", "bosphorus"]

MARKER = "SIMULATED.txt"
MAX_SUBJECTS = 1000
LEVELS = (1, 2, 3, 4)
_POSED = replace(FIELD, tilt_degrees=3)  # People who are told where to look miss it by less.
_HIDDEN_MM = 5  # A landmark that is farther than this from every point was not seen.


def simulate(
    root: Path,
    layout: Layout,
    model: HeadModel,
    subjects: int,
    seed: int,
    levels: tuple[int, ...] = LEVELS,
    textures: bool = False,
    action_units: bool | Collection[str] = False,
) -> None:
    """Write a dataset. A subject's files depend only on the model, the seed and their number.

    With `action_units`, each Bosphorus subject also has a scan of each action unit, pose and
    occlusion that the model can show, or of those that it lists, as in ("12L", "UFAU_4", "YR").
    """
    if action_units and layout != "bosphorus":
        raise InputError("only the Bosphorus layout has scans of action units")
    codes = chosen_codes(model, action_units) if action_units else []
    stream = [seed, int(layout == "bosphorus")]
    manner = draw_manner(np.random.default_rng(stream))

    def write_subject(number: int) -> None:
        actor = Actor(model, np.random.default_rng([*stream, number + 1]), manner)
        skin = (
            complexion(model, np.random.default_rng([*stream, number + 1, 1])) if textures else None
        )
        if layout == "bu3dfe":
            _write_bu3dfe(scratch, f"{'FM'[number % 2]}{number // 2 + 1:04d}", actor, skin, levels)
        else:
            folder = scratch / f"BosphorusDB_p{number // 30 + 1}" / f"bs{number:03d}"
            _write_bosphorus(folder, actor, skin)
            for code in codes:
                rng = code_rng([*stream, number + 1, 2], code)
                _write_take(folder, code, 0, stage(code, actor, skin, rng), rng)

    with atomic(root) as scratch:
        write_text(scratch / MARKER, f"These scans were simulated by fer3dnet, with seed {seed}.\n")
        thread_map(write_subject, range(subjects), f"Simulating {layout} subjects")


def _write_bu3dfe(
    root: Path, subject: str, actor: Actor, skin: Floats | None, levels: tuple[int, ...]
) -> None:
    rng = actor.rng
    for emotion in EMOTIONS:
        for level in (0,) if emotion == "neutral" else levels:
            head = actor.face(emotion, 0.14 + 0.22 * level)
            grid, marks = STUDIO.scan(actor.model, head, rng)
            valid = np.isfinite(grid[..., 2])
            points = grid[valid]
            placed = _landmarks83(marks) + rng.normal(0, rng.uniform(0.4, 1.1), (83, 3))
            stem = root / subject / f"{subject}_{BU3DFE_CODES[emotion]}{level:02d}WH_F3D"
            corners, picture, uv = grid_polygons(valid), stem.with_suffix(".bmp"), None
            if skin is not None:
                cameras = [Camera(actor.model, head, marks, degrees) for degrees in (-30, 30)]
                greys = np.hstack([camera.photograph(skin) for camera in cameras])
                write_bytes(picture, picture_file(greys, "bmp"))
                uv = _side_by_side(cameras, points, corners)
            write_text(stem.with_suffix(".wrl"), format_vrml(points, corners, picture.name, uv))
            write_text(
                stem.with_suffix(".bnd"),
                format_bnd(points, np.asarray(KDTree(points).query(placed)[1])),
            )


def _write_bosphorus(folder: Path, actor: Actor, skin: Floats | None) -> None:
    rng = actor.rng
    takes = [("neutral", take) for take in range(rng.integers(1, 5))]
    for emotion in EMOTIONS[1:]:  # Some are missing, and a few are taken twice.
        takes += [(emotion, take) for take in range(rng.choice(3, p=[0.15, 0.8, 0.05]))]
    for emotion, take in takes:
        head = actor.face(emotion, rng.uniform(0.6, 1.2))
        _write_take(folder, BOSPHORUS_CODES[emotion], take, Take(actor.model, head, skin), rng)


def _write_take(folder: Path, code: str, number: int, take: Take, rng: np.random.Generator) -> None:
    """Scan and photograph a head, and mark its landmarks."""
    grid, marks = (_POSED if code in POSE_SCANS else FIELD).scan(take.model, take.vertices, rng)
    stem, uv = folder / f"{folder.name}_{code}_{number}", None
    if take.lightness is not None:
        camera = Camera(take.model, take.vertices, marks, 0)
        write_bytes(
            stem.with_suffix(".png"), picture_file(camera.photograph(take.lightness), "png")
        )
        uv = camera.uv(grid)
    points = IBUG_POINTS
    if code in (
        *POSE_SCANS,
        *OCCLUSION_SCANS,
    ):  # Bosphorus leaves out the landmarks that are hidden.
        gaps = KDTree(grid[np.isfinite(grid[..., 2])]).query(marks)[0]
        points = {name: point for name, point in points.items() if gaps[point] < _HIDDEN_MM}
    marks += rng.normal(0, rng.uniform(0.4, 1.1), marks.shape)
    named = {name: marks[point] for name, point in points.items() if rng.random() > 0.03}
    write_bytes(stem.with_suffix(".bnt"), format_bnt(grid, f"{stem.name}.png", uv))
    write_text(stem.with_suffix(".lm3"), format_lm3(named))


def _side_by_side(cameras: list[Camera], points: Floats, corners: Indices) -> Floats:
    """Return each corner's (u, v) in two pictures, of which a polygon uses the one on its side."""
    firsts = corners[np.r_[True, corners[:-1] == -1]]
    on_right = points[firsts, 0] > cameras[0].centre[0]
    side = on_right[np.r_[0, np.cumsum(corners[:-1] == -1)], None]
    left, right = (camera.uv(points[corners]) for camera in cameras)
    return np.where(side, right + np.array([1, 0]), left) / [2, 1]


def _landmarks83(marks: Floats) -> Floats:
    """Interpolate BU-3DFE's (83, 3) points from the (68, 3) of iBUG."""

    def along(line: list[int], count: int) -> Floats:
        at = np.linspace(0, len(line) - 1, count)
        return np.stack([np.interp(at, range(len(line)), axis) for axis in marks[line].T], 1)

    def brow(line: list[int]) -> Floats:
        half_height = np.array([0, 3, 0])
        return np.r_[marks[line] + half_height, marks[line[::-1]] - half_height]

    def flank(eye: int, nostril: int, side: int) -> Floats:
        wing = marks[nostril] + [6 * side, 5, -3]
        upper = np.linspace((marks[eye] + marks[27]) / 2, wing, 4)
        return np.r_[upper, along([nostril, 33], 4)[[0, 2]]]

    return np.r_[
        along([39, 38, 37, 36, 41, 40, 39], 9)[:8], along([42, 43, 44, 45, 46, 47, 42], 9)[:8],
        brow([21, 20, 19, 18, 17]), brow([22, 23, 24, 25, 26]),
        flank(39, 31, -1), flank(42, 35, 1)[::-1], marks[48:], along(list(range(17)), 15),
    ]  # fmt: skip

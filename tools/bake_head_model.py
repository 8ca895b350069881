"""Bake the embedded head model from the `anny` package, whose MakeHuman assets are CC0.

    pip install anny==0.6.2 scipy
    python tools/bake_head_model.py fer3dnet/headmodel/head.npz

docs/simulation.md describes the arrays that it writes.
"""

import argparse
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import anny
import numpy as np
import torch
from anny.utils.obj_utils import load_obj_file
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

PARTS = ["body", "helper-l-eye", "helper-r-eye", "helper-upper-teeth", "helper-lower-teeth",
         "helper-tongue"]  # fmt: skip
ADULT = {"age": 0.75}
PEOPLE, IDENTITY_MODES = 1500, 50
FACE_CONTROLS = ("cheek", "chin", "eye", "forehead", "head-age", "head-fat", "head-scale", "mouth",
                 "neck-double", "nose")  # fmt: skip
UNUSED_ACTIONS = ("eyeLook", "tongueOut")
STEP_MM = 1 / 64  # Rounding the modes to this lets them compress.

# Vertices of MakeHuman's base mesh. The edges lie on the rims of the mouth and the +x eye.
NOSE_TIP, LIP_EDGE, LID_EDGE = 5054, (474, 7229), (6785, 6784)
# Model-labelled (x, y) in mm from the nose tip, for the +x side and the midline of the adult.
SKIN_LANDMARKS = {
    8: (0, -76), 9: (15, -74), 10: (30, -69), 11: (43, -59), 12: (54, -44), 13: (62, -26),
    14: (67, -6), 15: (70, 14), 16: (71, 34),
    22: (12, 58), 23: (23, 61), 24: (35, 62), 25: (47, 61), 26: (56, 55),
    27: (0, 37), 28: (0, 25), 29: (0, 12.5), 30: (0, 0),
    33: (0, -13), 34: (6, -12), 35: (12.5, -10.5),
    51: (0, -23.5), 52: (6.5, -22.5), 53: (16, -26.5), 54: (25, -33.5), 55: (17.5, -40.5),
    56: (9.5, -43.5), 57: (0, -44),
}  # fmt: skip
MIRRORED = {
    **{16 - i: i for i in range(8)}, **{26 - i: 17 + i for i in range(5)},
    34: 32, 35: 31, 42: 39, 43: 38, 44: 37, 45: 36, 46: 41, 47: 40,
    52: 50, 53: 49, 54: 48, 55: 59, 56: 58,
}  # fmt: skip


class Body:
    """Anny's rest shapes in mm, with x right, y up and z forward."""

    def __init__(self) -> None:
        self.model = anny.Anny(
            topology="makehuman", local_changes="default", facial_actions="all", phenotypes="all"
        )

    def shapes(self, **controls: dict[str, float] | dict[str, torch.Tensor]) -> Floats:
        """Return the (n, V, 3) vertices that the controls give."""
        with torch.no_grad():
            x, y, z = self.model(**controls)["rest_vertices"].numpy().T
        return np.stack([x, z, -y]).T * 1000

    def random_adults(self, count: int, rng: np.random.Generator) -> Floats:
        """Return (count, V, 3) people of any sex and ancestry, their two sides alike."""
        phenotype = {
            "gender": rng.beta(0.5, 0.5, count),
            "age": rng.uniform(0.66, 0.95, count),
            "weight": rng.uniform(0.1, 1, count),
            "muscle": rng.uniform(0.2, 0.8, count),
            "height": rng.uniform(0.35, 0.6, count),
        }
        ancestry = rng.dirichlet([0.4] * 3, count).T
        phenotype |= dict(zip(("african", "asian", "caucasian"), ancestry, strict=True))
        drawn: dict[str, Floats] = defaultdict(lambda: rng.normal(0, 0.3, count))
        local = {}
        for label in self.model.local_change_labels:
            name = label.removeprefix("l-").removeprefix("r-")
            if name.startswith(FACE_CONTROLS):
                sideways = name in ("mouth-trans-out", "nose-trans-out")
                local[label] = drawn[name] * (0.3 if sideways else 1)
        return self.shapes(
            phenotype_kwargs={k: torch.tensor(v) for k, v in phenotype.items()},
            local_changes_kwargs={k: torch.tensor(v) for k, v in local.items()},
        )


def head_quads(vertices: Floats) -> tuple[Indices, Indices]:
    """Return the (n, 4) quads of the front of the head and neck, and the part of each."""
    groups = load_obj_file(str(Path(anny.__file__).parent / "data/mpfb2/3dobjs/base.obj"))[2]
    parts = [groups[name]["face_vertex_indices"].numpy() for name in PARTS]
    quads, part = np.concatenate(parts), np.repeat(range(len(parts)), [len(p) for p in parts])
    x, y, z = vertices[quads].T
    ear = (np.abs(x) > 74) & (y < 55) & (z < -100)
    kept = ((y > -150) & (z > -135) & ~ear).all(0)
    return quads[kept], part[kept]


def quads_by_edge(quads: Indices) -> dict[frozenset[int], list[int]]:
    """Map each edge to the quads that have it."""
    found = defaultdict(list)
    for number, quad in enumerate(quads.tolist()):
        for edge in pairwise([*quad, quad[0]]):
            found[frozenset(edge)].append(number)
    return found


def edge_loop(quads: Indices, first: int, second: int) -> list[int]:
    """Follow an edge straight through each crossing until it closes."""
    edges, loop = quads_by_edge(quads), [first, second]
    while loop[-1] != first:
        beside = set(quads[edges[frozenset(loop[-2:])]].ravel())
        (ahead,) = (edge for edge in edges if loop[-1] in edge and not edge <= beside)
        loop += ahead - {loop[-1]}
    return loop[:-1]


def subdivide(
    quads: Indices, count: int
) -> tuple[sparse.csr_array, Indices, dict[frozenset[int], int]]:
    """Take one Catmull-Clark step over a mesh of `count` vertices.

    Returns:
        The matrix from old to new vertices, the new quads, and each old edge's new vertex.
        Old vertices keep their numbers.
    """
    edges = quads_by_edge(quads)
    ends = np.array([sorted(edge) for edge in edges])
    inner = np.array([len(owners) == 2 for owners in edges.values()])

    def means(rows: list[list[int]], width: int) -> sparse.csr_array:
        sizes = np.array([len(row) for row in rows])
        weights = np.repeat(1 / sizes, sizes)
        return sparse.csr_array(
            (weights, np.concatenate(rows), np.r_[0, sizes.cumsum()]), (len(rows), width)
        )

    centres, middles = means(quads.tolist(), count), means(ends.tolist(), count)
    towards_centres = means(list(edges.values()), len(quads)) @ centres - middles
    edge_points = middles + sparse.diags_array(inner / 2) @ towards_centres
    valence = np.maximum(np.bincount(ends.ravel(), minlength=count), 1)
    moves = ~np.isin(np.arange(count), ends[~inner])
    same = sparse.eye_array(count)
    around = sparse.diags_array(1 / valence) @ (4 * centres.T @ centres + 4 * middles.T @ middles)
    vertex_points = same + sparse.diags_array(moves / valence) @ (around - 3 * same)

    middle = {edge: count + number for number, edge in enumerate(edges)}
    finer = [
        [quad[k], middle[frozenset((quad[k], quad[(k + 1) % 4]))], count + len(edges) + number,
         middle[frozenset((quad[k - 1], quad[k]))]]
        for number, quad in enumerate(quads.tolist())
        for k in range(4)
    ]  # fmt: skip
    return sparse.vstack([vertex_points, edge_points, centres]).tocsr(), np.array(finer), middle


def split_rim(loop: Indices, vertices: Floats) -> Indices:
    """Cut a loop at its corners into (2, n) upper and lower rims, paired one above the other."""
    loop = np.roll(loop, -vertices[loop, 0].argmin())
    corner = vertices[loop, 0].argmax()
    shorter, longer = sorted([loop[: corner + 1], np.r_[loop[0], loop[: corner - 1 : -1]]], key=len)
    facing = KDTree(vertices[shorter, :1]).query(vertices[longer, :1])[1]
    rims = np.array([longer, shorter[facing]])
    return rims[np.argsort(-vertices[rims, 1].mean(1))]


def seen_from_front(vertices: Floats, triangles: Indices) -> NDArray[np.bool_]:
    """Say which vertices no triangle hides."""
    seen, tree = np.ones(len(vertices), bool), KDTree(vertices[:, :2])
    for corners in vertices[triangles]:
        flat = np.c_[corners[:, :2], np.ones(3)]
        if abs(np.linalg.det(flat)) > 1e-9:
            near = tree.query_ball_point(flat[0, :2], np.ptp(flat, axis=0).sum())
            weights = np.c_[vertices[near, :2], np.ones(len(near))] @ np.linalg.inv(flat)
            in_front = weights @ corners[:, 2] > vertices[near, 2] + 0.05
            seen[near] &= ~((weights > -1e-9).all(1) & in_front)
    return seen


def place_landmarks(vertices: Floats, skin: Indices, mouth: Indices, eye: Indices) -> Indices:
    """Return the vertices of the 68 iBUG landmarks; `eye` is the +x eye's rims."""

    def along(rim: Indices, share: float) -> int:
        x = vertices[rim, 0]
        return int(rim[np.abs(x - x[0] - share * (x[-1] - x[0])).argmin()])

    marks, tree = np.zeros(68, int), KDTree(vertices[skin, :2])
    marks[list(SKIN_LANDMARKS)] = skin[tree.query(list(SKIN_LANDMARKS.values()))[1]]
    marks[42:46] = [eye[0, 0], along(eye[0], 0.33), along(eye[0], 0.72), eye[0, -1]]
    marks[46:48] = [along(eye[1], 0.72), along(eye[1], 0.33)]
    marks[60:65] = [mouth[0, 0], *(along(mouth[0], s) for s in (0.29, 0.5, 0.71)), mouth[0, -1]]
    marks[65:68] = [along(mouth[1], share) for share in (0.71, 0.5, 0.29)]
    marks[list(MIRRORED.values())] = mirror(vertices, marks[list(MIRRORED)])
    return marks


def mirror(vertices: Floats, chosen: Indices) -> Indices:
    """Return the vertices opposite the chosen ones."""
    return KDTree(vertices).query(vertices[chosen] * [-1, 1, 1])[1]


def inside_rims(points: Floats, rims: Floats) -> NDArray[np.bool_]:
    """Say which (n, 2) points lie between (2, m, 3) upper and lower rims."""
    upper, lower = (np.interp(points[:, 0], *rim[rim[:, 0].argsort(), :2].T) for rim in rims)
    return (points[:, 1] <= upper) & (points[:, 1] >= lower) & (upper > lower)


def face_mask(vertices: Floats, skin: Indices, rims: list[Indices]) -> Indices:
    """Triangulate the visible face as one sheet, which spans the mouth and the eyes."""
    x, y, _ = vertices[skin].T
    brow = np.hypot(x / 82, np.maximum(y - 30, 0) / 58) < 1
    kept = brow & (np.linalg.norm(vertices[skin] - [0, 12, -8], axis=1) < 113) & (y > -90)
    kept &= vertices[skin, 2] > np.interp(y, [-85, -60, 0], [-48, -68, -84])  # Not the neck.
    for rim in rims:
        kept &= ~inside_rims(vertices[skin, :2], vertices[rim])
    used = np.union1d(skin[kept], np.concatenate(rims, axis=None))
    triangles = used[Delaunay(vertices[used, :2]).simplices]
    sides = np.linalg.norm(vertices[triangles] - vertices[np.roll(triangles, 1, 1)], axis=2)
    return triangles[sides.max(1) < 18]


def bake() -> dict[str, NDArray[np.generic]]:
    """Build every array of the head model."""
    body, rng = Body(), np.random.default_rng(0)
    adult = body.shapes(phenotype_kwargs=ADULT)[0]
    names = [n for n in body.model.facial_action_labels if not n.startswith(UNUSED_ACTIONS)]
    actions = [body.shapes(phenotype_kwargs=ADULT, facial_actions={n: 1.0})[0] for n in names]
    actions, adult = np.array(actions) - adult, adult - adult[NOSE_TIP]

    coarse, part = head_quads(adult)
    matrix, quads, middle = subdivide(coarse, len(adult))
    used, quads = np.unique(quads, return_inverse=True)
    matrix, quads = matrix[used], quads.reshape(-1, 4)
    triangles = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])

    def refine(shapes: Floats) -> Floats:
        return np.array([matrix @ shape for shape in shapes])

    def refine_loop(first: int, second: int) -> Indices:
        loop = edge_loop(coarse, first, second)
        finer = [(a, middle[frozenset((a, b))]) for a, b in pairwise([*loop, loop[0]])]
        return np.searchsorted(used, np.ravel(finer))

    vertices, expression = matrix @ adult, refine(actions)
    mouth = split_rim(refine_loop(*LIP_EDGE), vertices)
    eye = split_rim(refine_loop(*LID_EDGE), vertices)
    eyes = np.array([mirror(vertices, eye)[:, ::-1], eye])

    body_vertices = np.unique(quads[np.repeat(part, 4) == 0])
    skin = body_vertices[seen_from_front(vertices, triangles)[body_vertices]]
    face_triangles = face_mask(vertices, skin, [mouth, *eyes])
    landmarks = place_landmarks(vertices, np.unique(face_triangles), mouth, eye)

    people = np.concatenate([refine(body.random_adults(100, rng)) for _ in range(PEOPLE // 100)])
    people -= people[:, landmarks[17:48]].mean(1, keepdims=True)
    neutral = people.mean(0)
    _, spread, modes = np.linalg.svd((people - neutral).reshape(PEOPLE, -1), full_matrices=False)
    identity = (spread[:, None] * modes)[:IDENTITY_MODES].reshape(IDENTITY_MODES, -1, 3)

    def compact(shapes: Floats) -> NDArray[np.float16]:
        return (np.round(shapes / STEP_MM) * STEP_MM + 0.0).astype(np.float16)

    return {
        "neutral": (neutral - neutral[landmarks[30]]).astype(np.float32),
        "triangles": triangles.astype(np.int32),
        "identity": compact(identity / np.sqrt(PEOPLE)),
        "expression": compact(expression),
        "expression_names": np.array(names),
        "landmarks68": landmarks.astype(np.int32),
        "face_triangles": face_triangles.astype(np.int32),
        "mouth_rims": mouth.astype(np.int32),
        "eye_rims": eyes.astype(np.int32),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Bake the embedded head model.")
    parser.add_argument("out", type=Path)
    np.savez_compressed(parser.parse_args().out, **bake())

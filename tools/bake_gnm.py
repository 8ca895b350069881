"""Bake GNM's head into the package, in correspondence with the embedded face.

    python tools/bake_gnm.py gnm.npz fer3dnet/headmodel/gnm.npz

fer3dnet/headmodel/CREDITS.md names the source, and headmodel/gnm.py describes the result.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.mesh import area_vectors, transformed
from fer3dnet.headmodel.face import face_model, standard_pose

# The leading shapes of each eye, of the lower face and of the tongue.
SHAPES = np.r_[0:18, 100:118, 200:240, 350:353]
SAMPLES_A_CLASS = 100
# Landmarks that both models put at the same features: the chin, nose, eyelids and lips.
SHARED = np.r_[8, 30, 33, 36:48, 48, 51, 54, 57, 62, 66]
# Counts as this far apart what an opening jaw moves and what it does not, such as the two lips.
JAW_MM = 6


def dense_samples(vertices: Floats, triangles: Indices) -> tuple[Indices, Floats]:
    """Return the corners and barycentric weights of points about 0.4 mm apart."""
    areas = np.linalg.norm(area_vectors(vertices, triangles), axis=1)
    corners = np.repeat(triangles, np.ceil(6 * areas).astype(int), axis=0)
    return corners, np.random.default_rng(0).dirichlet(np.ones(3), len(corners))


def correspondence(source: dict[str, Array], jaw_drop: Floats) -> tuple[Indices, Floats]:
    """Find each vertex of the embedded face on GNM's skin, by ever closer thin-plate warps."""
    face, neutral = face_model(), source["neutral"]
    is_skin = source["groups"][list(source["group_names"]).index("skin_exterior")]
    is_skin &= np.linalg.norm(neutral, axis=1) < 135
    corners, weights = dense_samples(
        neutral, source["triangles"][is_skin[source["triangles"]].all(1)]
    )
    theirs = np.c_[neutral, JAW_MM * jaw_drop]
    skin = np.einsum("pc,pck->pk", weights, theirs[corners])
    tree = KDTree(skin)

    own_drop = (face.neutral - face.with_jaw_open(1))[:, 1]
    own_drop *= JAW_MM / own_drop[face.landmarks[57]]
    marks = np.einsum(
        "pc,pck->pk", source["landmark_weights"], neutral[source["landmark_vertices"]]
    )
    samples, start = face.spread(900), face.neutral[face.landmarks[SHARED]]
    places, shifts, smoothing = start, marks[SHARED] - start, np.full(len(SHARED), 2.0)
    for stiffness in (300, 300, 100, 100, 30, 30, 10, 10, 3, 3):
        warp = RBFInterpolator(places, shifts, smoothing=smoothing, kernel="linear", degree=1)
        nearest = tree.query(np.c_[face.neutral + warp(face.neutral), own_drop])[1]
        places = np.r_[start, face.neutral[samples]]
        shifts = np.r_[marks[SHARED], skin[nearest[samples], :3]] - places
        smoothing = np.r_[smoothing[: len(SHARED)], np.full(len(samples), stiffness)]
    return corners[nearest], weights[nearest]


def bake(source: dict[str, Array]) -> dict[str, Array]:
    """Build every array of the package's file."""
    groups = dict(zip(source["group_names"].tolist(), source["groups"], strict=True))
    shapes = source["expression_int8"] * source["expression_scale"][:, None]
    gaping = source["samples"][list(source["sample_names"]).index("stretch_face")].mean(0)
    drop = np.tensordot(gaping, shapes[..., 1], 1)
    corners, weights = correspondence(source, drop / drop[source["landmark_vertices"][57, 0]])

    pose = standard_pose(np.einsum("pc,pck->pk", weights, source["neutral"][corners]))
    to_template = np.linalg.inv(pose)
    turn, shapes = to_template[:3, :3].T, shapes[SHAPES]
    steps = np.abs(shapes @ turn).max((1, 2)) / 127
    triangles = source["triangles"]
    return {
        "neutral": transformed(source["neutral"], to_template).astype(np.float32),
        "triangles": triangles[~groups["eye_interiors"][triangles].any(1)],
        "identity": (source["identity_samples"] @ turn).astype(np.float16),
        "expression_int8": (shapes @ turn / steps[:, None, None]).round().astype(np.int8),
        "expression_step": steps.astype(np.float32),
        "samples": source["samples"][:, :SAMPLES_A_CLASS, SHAPES],
        "sample_names": source["sample_names"],
        "regions": np.searchsorted([100, 200, 350], SHAPES, "right").astype(np.int8),
        "face_corners": corners.astype(np.int32),
        "face_weights": weights.astype(np.float32),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Bake GNM's head into the package.")
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    np.savez_compressed(options.out, **bake(dict(np.load(options.source))))

"""Bake GNM's head into the package, in correspondence with the embedded face.

    python tools/bake_gnm.py benchmarks/heads/gnm.npz fer3dnet/headmodel/gnm.npz

fer3dnet/headmodel/CREDITS.md names the source, and headmodel/gnm.py describes the result.
"""

import argparse
from pathlib import Path

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.face import standard_pose
from fer3dnet.simulate.matching import match_face

# The leading shapes of each eye, of the lower face and of the tongue.
SHAPES = np.r_[0:18, 100:118, 200:240, 350:353]
SAMPLES_A_CLASS = 100


def correspondence(source: dict[str, Array], jaw_drop: Floats) -> tuple[Indices, Floats]:
    """Find each vertex of the embedded face on GNM's outer skin."""
    neutral, triangles = source["neutral"], source["triangles"]
    is_skin = source["groups"][list(source["group_names"]).index("skin_exterior")]
    is_skin &= np.linalg.norm(neutral, axis=1) < 135
    marks = np.einsum(
        "pc,pck->pk", source["landmark_weights"], neutral[source["landmark_vertices"]]
    )
    return match_face(neutral, triangles[is_skin[triangles].all(1)], marks, jaw_drop)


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

"""Scoring against the simulated benchmark's truth files, which nothing else may read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Array, Floats, Indices, Mask


def truth_of(benchmark: Path, scan: Path) -> dict[str, Array]:
    """Return a scan's true `landmarks`, `probes` and `visible`, in its own frame."""
    return dict(np.load(benchmark / "truth" / f"{scan.stem.removesuffix('_F3D')}.npz"))


@dataclass
class Registered:
    """A registered mesh in its scan's frame, and where each true probe falls on it."""

    vertices: Floats
    probes: Floats
    visible: Mask
    corners: Indices
    weights: Floats

    @classmethod
    def locate(cls, vertices: Floats, triangles: Indices, truth: dict[str, Array]) -> "Registered":
        """Find the point of the mesh nearest to each probe."""
        probes, corners = truth["probes"], vertices[triangles].astype(np.float64)
        near = KDTree(corners.mean(1)).query(probes, 32)[1]
        wanted = np.repeat(probes, 32, 0)
        points = trimesh.triangles.closest_point(corners[near.ravel()], wanted)
        best = np.nanargmin(np.linalg.norm(points - wanted, axis=1).reshape(-1, 32), 1)
        rows = np.arange(len(probes))
        chosen, points = near[rows, best], points.reshape(-1, 32, 3)[rows, best]
        weights = trimesh.triangles.points_to_barycentric(corners[chosen], points)
        return cls(vertices, probes, truth["visible"], triangles[chosen], weights)

    def error_to(self, other: "Registered") -> float:
        """Carry the probes to another registered mesh, and return their mean miss in mm."""
        carried = np.einsum("pc,pca->pa", self.weights, other.vertices[self.corners])
        misses = np.linalg.norm(carried - other.probes, axis=1)
        return float(np.nanmean(misses[self.visible & other.visible]))

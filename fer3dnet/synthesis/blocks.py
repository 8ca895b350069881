"""The sparsity pattern of the bending factor, found once for a set of faces.

In any order of the vertices, the bending energy is the sum of each one's squared error over its
variance, when a spline through all earlier vertices predicts it. Vecchia's (1988) approximation
keeps only the near ones among those.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import farthest_points
from fer3dnet.core.threads import thread_map

BLOCK_SIZE = 128
# The coarsest vertices, up to this many, are solved as one block.
EXACT_VERTICES = 1000


class Block(NamedTuple):
    """Vertices that are predicted together.

    Attributes:
        vertices: Four that fix the affine part, then earlier neighbours, then the block's own.
        own: How many of them are the block's own.
    """

    vertices: Indices
    own: int


def affine_basis(points: Floats) -> Indices:
    """Return four of the (P, 3) points that span a large tetrahedron."""
    chosen = [np.linalg.norm(points - points.mean(0), axis=1).argmax()]
    rest = points - points[chosen[0]]
    extent = np.abs(rest).max()
    for _ in range(3):
        lengths = np.linalg.norm(rest, axis=1)
        chosen.append(lengths.argmax())
        if lengths.max() <= 1e-7 * extent:
            raise InputError("bending energy needs points that do not all lie in one plane")
        direction = rest[chosen[-1]] / lengths.max()
        rest = rest - np.outer(rest @ direction, direction)
    return np.array(chosen)


def plan_blocks(faces: Floats, neighbours: int) -> list[Block]:
    """Order the vertices of (N, P, 3) faces from coarse to fine, and group near ones of a scale.

    A block is conditioned on those of each member's `neighbours` nearest vertices, of its own
    scale or coarser, that come before it. Its members share one factorisation.
    """
    mean = faces.mean(0)
    order = farthest_points(mean.astype(np.float32), len(mean), affine_basis(mean))
    ends = [len(mean)]
    while ends[0] > EXACT_VERTICES:
        ends.insert(0, (ends[0] + 1) // 2)
    blocks, done = [Block(order[: ends[0]], ends[0] - 4)], np.zeros(len(mean), bool)
    done[order[: ends[0]]] = True
    for start, end in pairwise(ends):
        present, added = order[:end], order[start:end]
        nearest = present[KDTree(mean[present]).query(mean[added], min(neighbours, end))[1]]
        strained = _strained_neighbours(faces, mean, present, added, nearest[:, 1:7])
        # With near vertices alone a block bends too freely, and with the face's far corners too
        # stiffly, each by a few percent. A few vertices some 16 spacings away strike the balance.
        coarse = order[: max(end // 256, 4)]
        for members in _clusters(mean[added], np.arange(len(added))):
            own = added[members]
            far = coarse[np.linalg.norm(mean[coarse] - mean[own].mean(0), axis=1).argsort()[:4]]
            near = np.unique(np.r_[nearest[members].ravel(), strained[members].indices, far])
            near = near[done[near]]
            basis = near[affine_basis(mean[near])] if _is_solid(mean[near]) else order[:4]
            blocks.append(Block(np.r_[basis, np.setdiff1d(near, basis), own], len(own)))
            done[own] = True
    return blocks


def _strained_neighbours(
    faces: Floats, mean: Floats, present: Indices, added: Indices, nearest: Indices
) -> sparse.csr_array:
    """Mark, for each added vertex, its neighbours in faces that differ much from the mean there.

    Inside a mouth, what is near in one face can be far in the mean.
    """
    usual = np.linalg.norm(mean[nearest] - mean[added, None], axis=2).mean(1)

    def pairs(face: Floats) -> Indices:
        moved = (face - mean).astype(np.float32)
        strain = np.abs(moved.take(nearest.T, 0) - moved[added]).max(0).max(1)
        if not len(strained := np.flatnonzero(strain > 0.7 * usual)):
            return np.empty((2, 0), np.int64)
        found = KDTree(face[present], balanced_tree=False).query(face[added[strained]], 24)[1]
        return np.array([np.repeat(strained, 24), present[found].ravel()])

    row, col = np.hstack(thread_map(pairs, list(faces)))
    return sparse.csr_array((np.ones(len(row), bool), (row, col)), (len(added), len(mean)))


def _is_solid(points: Floats) -> bool:
    singular = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return len(points) >= 4 and singular[2] > 1e-3 * singular[0]


def _clusters(points: Floats, members: Indices) -> Iterator[Indices]:
    if len(members) > BLOCK_SIZE:
        longest = np.ptp(points[members], axis=0).argmax()
        for half in np.array_split(members[points[members, longest].argsort(kind="stable")], 2):
            yield from _clusters(points, half)
    elif len(members):
        yield members

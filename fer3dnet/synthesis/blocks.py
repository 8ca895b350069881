"""The sparsity pattern of the bending factor, found once on the mean face."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.mesh import farthest_points

BLOCK_SIZE = 32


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


def plan_blocks(points: Floats, neighbours: int) -> list[Block]:
    """Order (P, 3) points from coarse to fine, and group near points of one scale.

    A block is conditioned on those of each member's `neighbours` nearest points, of its own scale
    or coarser, that come before it. Its members share one factorisation.
    """
    basis = affine_basis(points)
    order = farthest_points(points.astype(np.float32), len(points), basis)
    done = np.zeros(len(points), bool)
    blocks, end = [], len(points)
    ends = [end]
    while (end := (end + 1) // 2) > BLOCK_SIZE:
        ends.append(end)
    start = len(basis)
    for end in reversed(ends):
        tree, count = KDTree(points[order[:end]]), min(neighbours, end)
        for own in _clusters(points, order[start:end]):
            near = np.unique(order[tree.query(points[own], count)[1]])
            blocks.append(Block(np.r_[basis, near[done[near]], own], len(own)))
            done[own] = True
        start = end
    return blocks


def _clusters(points: Floats, members: Indices) -> Iterator[Indices]:
    if len(members) > BLOCK_SIZE:
        longest = np.ptp(points[members], axis=0).argmax()
        for half in np.array_split(members[points[members, longest].argsort(kind="stable")], 2):
            yield from _clusters(points, half)
    elif len(members):
        yield members

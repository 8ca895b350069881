"""Choosing the most different trios."""

from collections.abc import Iterator

import numpy as np

from fer3dnet.core.arrays import Floats, Indices


def count_trios(subjects: Indices) -> int:
    """Count the ways to take one face each of three subjects, given the subject of each face."""
    singles = pairs = trios = 0
    for takes in np.unique(subjects, return_counts=True)[1].tolist():
        singles, pairs, trios = singles + takes, pairs + singles * takes, trios + pairs * takes
    return trios


def top_trios(energies: Floats, subjects: Indices, count: int) -> tuple[Indices, Floats]:
    """Find the trios of three different subjects with the greatest shape difference.

    With E the energies, D(i, j, k) = (E_ij + E_ji + E_ik + E_ki + E_jk + E_kj) / 6, which is Khan
    and Gilani's equation 1. Memory grows with `count` and with the square of the number of faces,
    not with the number of candidates.

    Args:
        energies: (N, N) bending energies.
        subjects: (N,) the subject of each face.
        count: How many trios to keep, at most.

    Returns:
        (count, 3) faces with i < j < k, and their (count,) D, greatest first.
    """
    faces = len(energies)
    codes: Indices = np.empty(0, np.int64)
    differences: Floats = np.empty(0)
    floor = -np.inf
    for first, sums in _candidates(energies, subjects):
        found = np.flatnonzero(sums > floor)
        second, third = np.array(np.divmod(found, len(sums))) + first + 1
        codes = np.r_[codes, (first * faces + second) * faces + third]
        differences = np.r_[differences, sums.ravel()[found]]
        if len(codes) > 2 * count:
            codes, differences = _best(codes, differences, count)
            floor = differences[-1]
    codes, differences = _best(codes, differences, count)
    return np.array(np.unravel_index(codes, (faces,) * 3), np.int32).T, differences


def random_trios(subjects: Indices, count: int) -> Indices:
    """Draw (count, 3) faces with i < j < k: different trios, each of three different subjects."""
    rng, trios = np.random.default_rng(0), np.empty((0, 3), np.int64)
    while len(trios) < count:
        drawn = np.sort(rng.integers(len(subjects), size=(4 * count, 3)))
        people = subjects[drawn]
        trios = np.unique(np.r_[trios, drawn[(people != np.roll(people, 1, 1)).all(1)]], axis=0)
    return rng.permutation(trios)[:count]


def _candidates(energies: Floats, subjects: Indices) -> Iterator[tuple[int, Floats]]:
    """Yield each face i with D(i, j, k) over all later j and k; -inf where that is no trio."""
    allowed = np.triu(subjects[:, None] != subjects, 1)
    pairs = np.where(allowed, (energies + energies.T) / 6, -np.inf)
    for first in range(len(pairs) - 2):
        row = pairs[first, first + 1 :]
        yield first, row[:, None] + row + pairs[first + 1 :, first + 1 :]


def _best(codes: Indices, differences: Floats, count: int) -> tuple[Indices, Floats]:
    order = np.argsort(-differences, kind="stable")[:count]
    return codes[order], differences[order]

"""Random sums of stored faces, whose weights may change from one part of the face to another."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel

FIELDS = 128
_WAVES = 48


def smooth_fields(places: Floats, reach_mm: float, seed: int) -> Floats:
    """Return (FIELDS, P) random fields of unit variance at (P, 2) places in mm.

    They are alike on both sides of the face, and at places up to about `reach_mm` apart.
    """
    rng = np.random.default_rng(seed)
    phases = np.c_[np.abs(places[:, 0]), places[:, 1]] @ rng.normal(size=(2, 4 * _WAVES)) / reach_mm
    waves = np.c_[np.sin(phases), np.cos(phases)]
    fields = rng.normal(size=(FIELDS, waves.shape[1])) @ waves.T
    return (fields / np.sqrt(4 * _WAVES)).astype(np.float32)


class Blender:
    """Draws new variations that are like stored ones, but free to differ by region.

    A few people span few shapes. Taking the brows of some and the mouth of others keeps what is
    true of each region, and drops chance ties between distant ones.
    """

    def __init__(self, places: Floats, channels: int, reach_mm: float, regional: float) -> None:
        """Blend values at (P, 2) places, with a `regional` share of the variance by region."""
        self.fields = np.repeat(smooth_fields(places, reach_mm, 0), channels, axis=1)
        self.shares = np.sqrt([1 - regional, regional])

    def add(
        self, faces: Floats, stored: Floats, spread: float, terms: int, rng: np.random.Generator
    ) -> None:
        """Add to (B, P, C) faces a blend of (n, P, C) variations, `spread` times as wide."""
        shape = len(faces), terms
        weights = rng.standard_normal((*shape, 2)) * self.shares * spread / np.sqrt(terms)
        rows, fields = rng.integers(len(stored), size=shape), rng.integers(FIELDS, size=shape)
        _add_terms(
            faces.reshape(len(faces), -1), stored.reshape(len(stored), -1), rows,
            self.fields, fields, weights.astype(np.float32),
        )  # fmt: skip


@kernel
def _add_terms(
    faces: Floats, stored: Floats, rows: Indices, fields: Floats, chosen: Indices, weights: Floats
) -> None:
    for at in range(len(faces)):
        face = faces[at]
        for term in range(rows.shape[1]):
            values, field = stored[rows[at, term]], fields[chosen[at, term]]
            whole, regional = weights[at, term]
            for value in range(len(face)):
                face[value] += (whole + regional * field[value]) * values[value]

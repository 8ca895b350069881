"""Random sums of stored variations, whose weights change from one part of the face to another."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from fer3dnet.core.arrays import Floats
from fer3dnet.core.draws import Draws
from fer3dnet.core.faces import TrainingFaces

# A face has a few dozen regions, so this many fields and waves span them well.
FIELDS, _WAVES = 128, 192


def smooth_fields(faces: TrainingFaces, reach_mm: float, seed: int) -> Tensor:
    """Return (FIELDS, *grid) Gaussian random fields of unit variance, alike on both sides.

    Places at a distance d have the correlation exp(-d² / 2 reach²), by random Fourier features
    (Rahimi and Recht 2007).
    """
    rng, grid, places = np.random.default_rng(seed), faces.values.shape[2:], faces.layout.places
    flat = np.zeros((math.prod(grid), 2)) if places is None else places.reshape(-1, 2)
    phases = np.c_[np.abs(flat[:, 0]), flat[:, 1]] @ rng.normal(size=(2, _WAVES)) / reach_mm
    waves: Floats = np.c_[np.sin(phases), np.cos(phases)].astype(np.float32)
    fields = rng.standard_normal((FIELDS, 2 * _WAVES), np.float32) @ waves.T / _WAVES**0.5
    return faces.tensor(fields.reshape(FIELDS, *grid))


def weighted_sums(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Return the (B, ...) sums of (B, k) weights times those rows of an (n, ...) table."""
    sums = embedding_bag(rows, table.flatten(1), mode="sum", per_sample_weights=weights)
    return sums.view(len(rows), *table.shape[1:])


class Blender:
    """Draws new variations that have the variance of stored ones, but are free to differ by region.

    A blend of variations v is sqrt((1 - r) / T) (a_1 v_1 + ... + a_T v_T) + sqrt(r) b f v_0, where
    a and b are standard normal, f is a smooth field and r is the `regional` share. A few people
    span few shapes. Taking the brows of some and the mouth of others keeps what is true of each
    region, and drops chance ties between distant ones.
    """

    def __init__(self, faces: TrainingFaces, regional: float, terms: int) -> None:
        self._fields = smooth_fields(faces, faces.layout.region_mm, 0)[:, None]
        self._shares = faces.tensor(np.sqrt([regional, *[(1 - regional) / terms] * terms]))

    def draw(self, count: int, random: Draws) -> tuple[Tensor, Tensor]:
        """Return the (B, 1 + T) rows among `count` variations, and the weights, of new blends."""
        terms = len(self._shares)
        return random.integers(count, terms), random.normal(terms) * self._shares

    def summed(
        self,
        table: Tensor,
        blends: Sequence[tuple[Tensor, Tensor]],
        random: Draws,
        plain: Sequence[tuple[Tensor, Tensor]] = (),
    ) -> Tensor:
        """Return the (B, channels, *grid) sum of some drawn blends and `plain` rows of a table."""
        local = [(rows[:, :1], weights[:, :1]) for rows, weights in blends]
        whole = [*plain, *((rows[:, 1:], weights[:, 1:]) for rows, weights in blends)]
        sums, regional = (
            weighted_sums(table, *(torch.cat(each, 1) for each in zip(*terms, strict=True)))
            for terms in (whole, local)
        )
        return sums.addcmul_(regional, self._fields.index_select(0, random.integers(FIELDS)))

"""Random sums of stored variations, whose weights change from one part of the face to another."""

import math

import numpy as np
from torch import Tensor
from torch.nn.functional import embedding_bag

from fer3dnet.core.arrays import Floats
from fer3dnet.core.draws import Draws
from fer3dnet.core.faces import TrainingFaces

# More fields, waves or blends gave no more accuracy, and take longer to prepare.
FIELDS, _WAVES, BLENDS = 128, 192, 1024
# Each draw reads this many blends from memory, which is what mixing spends its time on.
PICKS = 2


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


def regional_blends(
    variations: Tensor, faces: TrainingFaces, regional: float, terms: int, seed: int
) -> tuple[Tensor, Tensor]:
    """Blend (n, channels, *grid) variations v into new ones of the same variance at every place.

    A blend is the sum over t of (sqrt(1 - r) a_t + sqrt(r) b_t f_t) v_t / sqrt(terms), where a and
    b are standard normal, f is a smooth field and r is the `regional` share. A few people span
    few shapes. Taking the brows of some and the mouth of others keeps what is true of each
    region, and drops chance ties between distant ones.

    Returns:
        The (blends, channels, *grid) blends, and the (blends, terms) variations in each.
    """
    count = max(BLENDS, len(variations) // terms)
    random = Draws(seed, np.arange(count), variations.device)
    fields = smooth_fields(faces, faces.layout.region_mm, 0)
    rows = random.integers(len(variations), terms)
    blends = weighted_sums(variations, rows, random.normal(terms) * ((1 - regional) / terms) ** 0.5)
    for term in rows.T:
        weights = random.normal(1) * (regional / terms) ** 0.5
        local = weighted_sums(fields, random.integers(FIELDS, 1), weights)[:, None]
        for some in range(0, count, 64):  # Pieces that fit in the processor's cache.
            piece = slice(some, some + 64)
            blends[piece].addcmul_(variations[term[piece]], local[piece])
    return blends, rows


def pick_blends(count: int, random: Draws) -> tuple[Tensor, Tensor]:
    """Return (B, PICKS) rows among `count` blends, and weights whose squares sum to 1."""
    weights = random.normal(PICKS)
    return random.integers(count, PICKS), weights / weights.norm(dim=1, keepdim=True)

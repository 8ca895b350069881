"""Random numbers that depend only on a seed and on each sample's index."""

import math

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from fer3dnet.core.arrays import Array, Floats, Indices

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Draws:
    """One random stream for each sample of a batch. Every draw has a row for each sample.

    A sample is then the same in any batch, process or device, so ranks and resumed runs need no
    state. The streams are SplitMix64 (Steele, Lea and Flood 2014), keyed by the seed and index.

    Attributes:
        seed: That of the whole dataset.
        index: (B,) each sample's place in it.
    """

    def __init__(self, seed: int, index: Indices, device: torch.device, stream: int = 0) -> None:
        """Each `stream` of a seed is independent of the others."""
        self.seed, self.index, self.device = seed, index, device
        key = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
        self._states = _mixed(key + index.astype(np.uint64) * _GOLDEN)[:, None]

    def uniform(self, *shape: int, low: float = 0, high: float = 1) -> Tensor:
        """Return (B, *shape) floats between `low` and `high`."""
        return self.tensor((low + (high - low) * self._next(shape)).astype(np.float32))

    def normal(self, *shape: int) -> Tensor:
        """Return (B, *shape) standard normal floats."""
        return self.tensor(ndtri(self._next(shape)).astype(np.float32))

    def integers(self, high: int, *shape: int) -> Tensor:
        """Return (B, *shape) whole numbers from 0 to `high` - 1."""
        return self.tensor((high * self._next(shape)).astype(np.int64))

    def rows(self, share: float) -> Tensor:
        """Return the rows of some samples, each chosen with the probability `share`."""
        return self.tensor(np.flatnonzero(self._next(()) < share))

    def tensor(self, values: Array) -> Tensor:
        """Send an array to the batch's device, without waiting for that to finish its work."""
        return torch.from_numpy(values).to(self.device, non_blocking=True)

    def _next(self, shape: tuple[int, ...]) -> Floats:
        states = self._states + np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * _GOLDEN
        self._states = states[:, -1:]
        return (((_mixed(states) >> 12) + 0.5) / 2**52).reshape(len(states), *shape)


def _mixed(states: Array) -> Array:
    states = (states ^ states >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    states = (states ^ states >> 27) * np.uint64(0x94D049BB133111EB)
    return states ^ states >> 31

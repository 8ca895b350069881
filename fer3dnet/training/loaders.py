"""Loaders of whole batches."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from fer3dnet.datasets.cases import EncodedCases
from fer3dnet.models.standardiser import Standardiser
from fer3dnet.training.faces import Sample, SyntheticFaces

SCORED_AT_ONCE = 64


@dataclass
class TrainingBatches(Dataset[Sample]):
    """Batch n of the synthetic faces, the same whichever process asks for it."""

    faces: SyntheticFaces
    size: int

    def __getitem__(self, number: int) -> Sample:
        return self.faces.batch(np.arange(number * self.size, (number + 1) * self.size))


@dataclass
class ScoredBatches(Dataset[dict[str, Any]]):
    """A part's cases. Each batch names the `part`, and the labels of its scans that `failed`."""

    part: str
    cases: EncodedCases
    failed: list[int]
    standardiser: Standardiser

    def __len__(self) -> int:
        return -(-len(self.cases) // SCORED_AT_ONCE)

    def __getitem__(self, number: int) -> dict[str, Any]:
        numbers = np.arange(len(self.cases))[number * SCORED_AT_ONCE :][:SCORED_AT_ONCE]
        return {
            "input": self.standardiser(torch.from_numpy(self.cases.inputs(numbers))),
            "label": torch.from_numpy(self.cases.labels[numbers]),
            "part": self.part,
            "failed": self.failed,
        }


class Turns(DistributedSampler[int]):
    """Some numbers, counted from where `first` says at the start of each epoch.

    Lightning would deal any other kind of sampler out among the ranks again.
    """

    def __init__(self, numbers: range, first: Callable[[], int]) -> None:
        self.numbers, self.first = numbers, first

    def __iter__(self) -> Iterator[int]:
        first = self.first()
        yield from (first + number for number in self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)


def batch_loader(
    batches: Dataset[Any],
    numbers: range,
    first: Callable[[], int] = int,
    workers: int = 0,
    pin: bool = False,
) -> DataLoader[Any]:
    """Return a loader of the batches with the given numbers."""
    return DataLoader(
        batches,
        batch_size=None,
        sampler=Turns(numbers, first),
        num_workers=workers,
        worker_init_fn=_use_one_thread,
        pin_memory=pin,
        generator=torch.Generator(),  # Leaves the random numbers of dropout alone.
    )


def _use_one_thread(_: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"

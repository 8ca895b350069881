"""Batches of synthetic faces, mixed and rendered as they are needed."""

import os
from typing import TypedDict

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fer3dnet.core.threads import thread_count
from fer3dnet.datasets.cases import Cases
from fer3dnet.render.renderer import Renderer
from fer3dnet.synthesis.synthetic import SyntheticSet
from fer3dnet.training.settings import TrainingSettings


class Batch(TypedDict):
    """(B, 3, size, size) images and their (B,) classes."""

    image: Tensor
    label: Tensor


class TrioBatches(Dataset[Batch]):
    """Batch n of a seeded stream, the same whichever process asks for it."""

    def __init__(self, faces: SyntheticSet, renderer: Renderer, batch_size: int, seed: int) -> None:
        self.faces, self.renderer, self.batch_size, self.seed = faces, renderer, batch_size, seed

    def __getitem__(self, number: int) -> Batch:
        trios = self.faces.draw(self.seed, number * self.batch_size, self.batch_size)
        images, labels = self.faces.images(trios, self.renderer), self.faces.labels[trios]
        return {"image": torch.from_numpy(images), "label": torch.from_numpy(labels)}


class TrioDataModule(pl.LightningDataModule):
    """Trains on trio means, and validates on real scans of other people."""

    def __init__(self, batches: TrioBatches, validation: Cases, settings: TrainingSettings) -> None:
        super().__init__()
        self.batches, self.settings = batches, settings
        self.validation: list[Batch] = [
            {
                "image": torch.from_numpy(validation.images(numbers)),
                "label": torch.from_numpy(validation.labels[numbers]),
            }
            for numbers in np.array_split(np.arange(len(validation)), 1 + len(validation) // 64)
        ]

    def train_dataloader(self) -> DataLoader[Batch]:
        """Return this epoch's batches for this rank. No two ranks or epochs share a batch."""
        trainer = self.trainer
        assert trainer is not None
        epoch = self.settings.epoch_steps * trainer.world_size
        first = trainer.current_epoch * epoch
        on_gpu, workers = trainer.strategy.root_device.type == "cuda", self.settings.workers
        if workers is None:  # On a CPU, workers would only take cores from the network.
            workers = min(12, max(1, thread_count() // trainer.num_devices - 1)) if on_gpu else 0
        return DataLoader(
            self.batches,
            batch_size=None,
            sampler=range(first + trainer.global_rank, first + epoch, trainer.world_size),
            num_workers=workers,
            worker_init_fn=_use_one_thread,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # Leaves the random numbers of dropout alone.
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        """Return all validation scans to every rank, so that each counts once in each score."""
        return DataLoader(self.validation, batch_size=None, generator=torch.Generator())  # type: ignore[arg-type]


def _use_one_thread(_: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"

"""Batches of synthetic faces, mixed and rendered as they are needed."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fer3dnet.core.threads import thread_count
from fer3dnet.datasets.cases import ImageCases
from fer3dnet.synthesis.streams import RenderedStream, Stream
from fer3dnet.synthesis.synthetic import SyntheticSet
from fer3dnet.training.settings import TrainingSettings


class Batch(TypedDict):
    """(B,) classes, with (B, channels, rows, cols) images or else the (B, 3) trios to render."""

    label: Tensor
    image: NotRequired[Tensor]
    trio: NotRequired[Tensor]


@dataclass
class Batches(Dataset[Batch]):
    """Batch n of a seeded stream, the same whichever process asks for it."""

    stream: Stream
    batch_size: int
    seed: int
    rendered: bool = True

    def __getitem__(self, number: int) -> Batch:
        stretch = self.seed, number * self.batch_size, self.batch_size
        if self.rendered:
            images, labels = self.stream.batch(*stretch)
            return {"image": torch.from_numpy(images), "label": torch.from_numpy(labels)}
        faces = self.stream.faces
        assert isinstance(faces, SyntheticSet)
        trios = faces.draw(*stretch)
        return {
            "trio": torch.from_numpy(faces.trios[trios]),
            "label": torch.from_numpy(faces.labels[trios]),
        }


class FaceDataModule(pl.LightningDataModule):
    """Trains on synthetic faces, and validates on real scans of other people."""

    def __init__(
        self, batches: Batches, validation: ImageCases, settings: TrainingSettings
    ) -> None:
        super().__init__()
        self.batches, self.settings = (
            replace(batches, rendered=not settings.render_on_gpu),
            settings,
        )
        self.mixer: Callable[[Tensor], Tensor] | None = None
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
            # Lightning or SLURM has already divided the cores among the ranks.
            spare = min(12, max(1, thread_count() - 1))
            workers = spare if on_gpu and self.batches.rendered else 0
        return DataLoader(
            self.batches,
            batch_size=None,
            sampler=range(first + trainer.global_rank, first + epoch, trainer.world_size),
            num_workers=workers,
            worker_init_fn=_use_one_thread,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # Leaves the random numbers of dropout alone.
        )

    def on_after_batch_transfer(self, batch: Batch, _: int) -> Batch:
        """Render the trios that have reached the device."""
        if "trio" in batch:
            if not self.mixer:
                from fer3dnet.raster.cuda import CudaMixer

                stream = self.batches.stream
                assert isinstance(stream, RenderedStream)
                self.mixer = CudaMixer(
                    stream.faces.faces, stream.triangles, stream.renderer, batch["trio"].device
                )
            batch["image"] = self.mixer(batch["trio"])
        return batch

    def val_dataloader(self) -> DataLoader[Batch]:
        """Return all validation scans to every rank, so that each counts once in each score."""
        return DataLoader(self.validation, batch_size=None, generator=torch.Generator())  # type: ignore[arg-type]


def _use_one_thread(_: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"

"""Training steps, on a GPU at size=full or on a CPU at size=medium."""

import time
from collections.abc import Iterable
from pathlib import Path

import hydra
import numpy as np
import pytorch_lightning as pl
import torch
from fer3dnet.inference.checkpoint import Description
from fer3dnet.training.module import EmotionModule
from fer3dnet.workflows.sets import Sets
from numba import cuda
from omegaconf import OmegaConf
from PIL import Image
from torch.utils.data import DataLoader

from benchmarks.harness import Bench, report, seconds
from fer3dnet.core.hardware import best_device
from fer3dnet.raster.png import channels_png
from fer3dnet.training.data import Batch, Batches, FaceDataModule
from fer3dnet.training.trainer import make_trainer
from fer3dnet.workflows.prepare import Experiment, checked_splits, prepare_experiment
from fer3dnet.workflows.settings import TrainSettings

WARM_UP = 10


def _wait() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class _Stopwatch(pl.Callback):
    def on_train_batch_end(self, trainer: pl.Trainer, *_: object) -> None:
        if trainer.global_step == WARM_UP:
            self.start = _wait()
        if trainer.global_step == trainer.max_steps:
            self.seconds = _wait() - self.start


class _ConstantBatch(FaceDataModule):
    def train_dataloader(self) -> Iterable[Batch]:
        batch = {name: tensor.to(best_device()) for name, tensor in self.batches[0].items()}
        return DataLoader([batch] * self.settings.epoch_steps, batch_size=None)


class _PngFiles(torch.utils.data.Dataset):
    def __init__(self, paths: list[Path], length: int) -> None:
        self.paths, self.length = paths, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        pixels = np.array(Image.open(self.paths[number % len(self.paths)]))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255, number % 7


def training(bench: Bench) -> None:
    """Compare our steps with the same model on a constant batch, and with a plain loop."""
    on_gpu = torch.cuda.is_available()
    steps, size = (200, "full") if on_gpu else (70, "medium")
    overrides = [
        "recipe=paper",
        "data=bu3dfe",
        f"data.root='{bench.root}/studio'",
        "split.train=0.12",
        f"size={size}",
    ]
    overrides += [f"run_dir={bench.scratch}/steps", f"cache_dir={bench.scratch}/cache"]
    with hydra.initialize_config_module("fer3dnet.conf", version_base="1.3"):
        config = hydra.compose("train", [*overrides, f"trainer.max_steps={steps}"])
    values = OmegaConf.to_container(config, resolve=True)
    del values["size"]
    settings = TrainSettings(**values)
    sets = Sets(settings)
    split = checked_splits(sets, settings)[0].model_copy(update={"test": ()})
    experiment = prepare_experiment(sets, split, settings)
    faces, batch_size = experiment.training.meshes, settings.training.batch_size
    description = Description(
        faces.classes,
        settings.model,
        settings.render,
        experiment.training.landmark_net,
        faces.template,
        {},
    )

    def speed(kind: type[FaceDataModule], **changes: bool) -> float:
        changed, watch = settings.training.model_copy(update=changes), _Stopwatch()
        batches = Batches(experiment.training.stream, batch_size, 0)
        module = EmotionModule(description, changed, 0)
        module.network.initialise(batches[0]["image"])
        trainer = make_trainer({**settings.trainer, "callbacks": [watch]}, settings.run_dir)
        trainer.fit(module, datamodule=kind(batches, experiment.cases["val"], changed))
        return (steps - WARM_UP) * batch_size / watch.seconds

    constant, plain = (
        speed(_ConstantBatch),
        _plain_loop(bench, description, experiment, batch_size, steps),
    )
    report(f"size={size} on a constant batch", f"{constant:,.0f} images/s")
    report("A plain fp32 loop over PNG files", f"{plain:,.0f} images/s")
    variants = {"synthesised faces": {}, "training.compile=true": {"compile": True}}
    if cuda.is_available():
        variants["training.render_on_gpu=true"] = {"render_on_gpu": True}
        _gpu_rendering(experiment, settings)
    for name, changes in variants.items():
        ours = speed(FaceDataModule, **changes)
        report(
            f"Training, {name}",
            f"{ours:,.0f} images/s; {ours / constant:.0%} of constant; {ours / plain:.1f} times "
            f"the plain loop; 624,000 faces in {624_000 / ours / 60:.1f} minutes",
        )


def _plain_loop(
    bench: Bench, description: Description, experiment: Experiment, batch_size: int, steps: int
) -> float:
    device, paths = best_device(), [bench.scratch / f"{number}.png" for number in range(256)]
    images = experiment.training.stream.batch(0, 0, len(paths))[0]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(channels_png(image, rgb=True))
    ours = description.network()
    ours.initialise(torch.from_numpy(images))
    network = torch.nn.Sequential(ours.features, ours.head).to(
        device, memory_format=torch.contiguous_format
    )
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4)
    workers = 8 if device.type == "cuda" else 0
    loader = DataLoader(_PngFiles(paths, steps * batch_size), batch_size, num_workers=workers)
    for step, (batch, labels) in enumerate(loader):
        if step == WARM_UP:
            start = _wait()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(batch.to(device)), labels.to(device)).backward()
        optimiser.step()
    return (steps - WARM_UP) * batch_size / (_wait() - start)


def _gpu_rendering(experiment: Experiment, settings: TrainSettings) -> None:
    from fer3dnet.raster.cuda import CudaMixer

    faces = experiment.training.meshes
    mixer = CudaMixer(faces.faces, faces.template.triangles, settings.render, best_device())
    trios = torch.from_numpy(faces.trios[faces.draw(0, 0, 1024)]).cuda()
    taken = seconds(lambda: (mixer(trios), _wait()), 5)
    report("Mixing and rendering on the GPU", f"{len(trios) / taken:,.0f} images/s")

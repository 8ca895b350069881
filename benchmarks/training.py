"""Mixing batches, and training on them."""

import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from PIL import Image
from torch.utils.data import DataLoader

from benchmarks.harness import Bench, report
from benchmarks.versions import show, versions
from fer3dnet.core.hardware import best_device
from fer3dnet.raster.png import channels_png
from fer3dnet.training.trainer import make_trainer
from fer3dnet.workflows.experiment import Experiment
from fer3dnet.workflows.settings import TrainSettings

WARM_UP = 10

_SETTINGS = """
import sys, time, hydra, omegaconf, numpy as np
from fer3dnet.workflows.settings import TrainSettings
def composed(overrides):
    with hydra.initialize_config_module("fer3dnet.conf", version_base="1.3"):
        values = omegaconf.OmegaConf.to_container(hydra.compose("train", overrides), resolve=True)
    del values["size"]
    return TrainSettings(**values)
"""
# Releases before 0.4.0 had no public way to a batch.
_MIXING = """
settings = composed(sys.argv[1:])
size = settings.training.batch_size
if hasattr(settings, "transforms"):
    from fer3dnet.workflows.experiment import Experiment
    faces = Experiment(settings).data.train_dataset
    batch = lambda n: faces.batch(np.arange(n * size, (n + 1) * size))
else:
    from fer3dnet.workflows.faces import training_faces
    from fer3dnet.workflows.prepare import checked_splits
    from fer3dnet.workflows.sets import Sets
    sets = Sets(settings)
    records = sets.data.of_subjects(checked_splits(sets, settings)[0].train).records
    stream = training_faces(records, settings, sets.cache).stream
    batch = lambda n: stream.batch(0, n * size, size)
import torch; torch.set_num_threads(1)
times = []
for n in range(20):
    start = time.perf_counter(); batch(n); times.append(time.perf_counter() - start)
print(np.median(times))
"""


def mixing(bench: Bench) -> None:
    """Time one `size=full` batch of the default recipe, on one thread."""
    line = [*_overrides(bench, "robust", "full"), "render.rescans=1"]
    times = [float(v.run(bench.scratch, "-c", _SETTINGS + _MIXING, *line)) for v in versions(bench)]
    show("Mixing a size=full batch", times)


def training(bench: Bench) -> None:
    """Compare each recipe's steps with a constant batch's: on a GPU at full, or else at medium."""
    on_gpu = torch.cuda.is_available()
    steps, size = (200, "full") if on_gpu else (60, "medium")
    variants = {"robust": [[]], "paper": [[], *[["training.render_on_gpu=true"]] * on_gpu]}
    for recipe, changes in variants.items():
        line = [*_overrides(bench, recipe, size), f"trainer.max_steps={steps}"]
        constant = _speed(Experiment(_composed(line)), constant=True)
        for change in changes:
            ours = _speed(experiment := Experiment(_composed(line + change)), constant=False)
            name = " ".join([f"Training recipe={recipe} size={size}", *change])
            report(name, f"{ours:,.0f} faces/s; {ours / constant:.0%} of a constant batch")
    plain = _plain_loop(bench, experiment, steps)
    report(
        "A plain fp32 loop over its PNG files", f"{plain:,.0f} faces/s; {ours / plain:.1f} times"
    )


def _overrides(bench: Bench, recipe: str, size: str) -> list[str]:
    data = ["data=bu3dfe", f"data.root='{bench.root}/studio'", "split.train=0.2"]
    folders = [f"run_dir='{bench.scratch}/steps'", f"cache_dir='{bench.scratch}/cache'"]
    return [f"recipe={recipe}", f"size={size}", *data, *folders]


def _composed(overrides: list[str]) -> TrainSettings:
    exec(_SETTINGS, names := {})
    return names["composed"](overrides)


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


def _speed(experiment: Experiment, constant: bool) -> float:
    settings, data, watch = experiment.settings, experiment.data, _Stopwatch()
    trainer = make_trainer(settings.trainer, settings.run_dir, None, False, 0)
    trainer.callbacks = [watch]
    if constant:
        first = data.train_dataset.batch(np.arange(data.batch_size))
        batch = {name: tensor.to(best_device()) for name, tensor in first.items()}

        def same_batches() -> Iterable[object]:
            return DataLoader([batch] * data.epoch_steps, batch_size=None)

        data.train_dataloader = same_batches
    trainer.fit(experiment.task(data), data)
    return (trainer.max_steps - WARM_UP) * data.batch_size / watch.seconds


class _PngFiles(torch.utils.data.Dataset):
    def __init__(self, paths: list[Path], length: int) -> None:
        self.paths, self.length = paths, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        pixels = np.array(Image.open(self.paths[number % len(self.paths)]))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255, number % 7


def _plain_loop(bench: Bench, experiment: Experiment, steps: int) -> float:
    data, device = experiment.data, best_device()
    paths = [bench.scratch / f"{number}.png" for number in range(256)]
    images = data.train_dataset.batch(np.arange(len(paths)), standardised=False)["input"]
    for path, image in zip(paths, images.numpy(), strict=True):
        path.write_bytes(channels_png(image, rgb=True))
    ours = experiment.task(data).model
    network = torch.nn.Sequential(ours.features, ours.head)
    network.to(device, memory_format=torch.contiguous_format)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4)
    files, workers = _PngFiles(paths, steps * data.batch_size), 8 if device.type == "cuda" else 0
    for step, (batch, labels) in enumerate(DataLoader(files, data.batch_size, num_workers=workers)):
        if step == WARM_UP:
            start = _wait()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(batch.to(device)), labels.to(device)).backward()
        optimiser.step()
    return (steps - WARM_UP) * data.batch_size / (_wait() - start)

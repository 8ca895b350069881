"""A user's own parts, which the tests copy to a working folder outside the checkout."""

import math
import os
import signal
import time
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch import nn

from fer3dnet.datasets import Dataset, Record
from fer3dnet.encoders import Encoder

Path("imported").touch()
USED = set()


class Tiny(nn.Sequential):
    def __init__(self, input_shape, num_classes, activation=None):
        first, last = nn.Linear(math.prod(input_shape), 16), nn.Linear(16, num_classes)
        super().__init__(nn.Flatten(), first, activation or nn.ReLU(), last)
        self._config = {"a name": "that many libraries use"}
        USED.add("model")


class Unsaveable(Tiny):
    def get_extra_state(self):
        return Unsaveable


class Forgetful(Tiny):
    def __init__(self, input_shape, num_classes):
        super().__init__(input_shape, num_classes)
        self.offsets = 9 * torch.randn(num_classes)  # Not a buffer.

    def forward(self, inputs):
        return super().forward(inputs) + self.offsets


class Regressor(Tiny):
    def __init__(self, input_shape):
        super().__init__(input_shape, 1)


class Weighted(nn.CrossEntropyLoss):
    def __init__(self, num_classes):
        super().__init__(torch.linspace(1, 2, num_classes))

    def forward(self, logits, labels):
        USED.add("loss")
        return super().forward(logits, labels)


class Descent(torch.optim.SGD):
    def __init__(self, parameters, lr):
        super().__init__(parameters, lr)

    def step(self, closure):
        USED.add("optimizer")
        return super().step(closure)


def linear(optimizer, total_steps):
    def factor(step):
        USED.update(["scheduler"] * step)
        return 1 - step / total_steps

    return torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


def jitter(batch, std):
    USED.add("transforms")
    return batch | {"input": batch["input"] + std * torch.randn_like(batch["input"])}


class Pairs:
    def fit(self, faces):
        self.faces = faces

    def __call__(self, batch):
        USED.add("synthesis")
        one, other = (self.faces.choose(batch["label"], batch["random"]) for _ in range(2))
        return batch | {"input": (self.faces.values[one] + self.faces.values[other]) / 2}


class Depths(Encoder):
    shape = 1, 12, 8

    def fields(self, face):
        USED.add("render")
        return face.depth[None, 60:180:10, 60:140:10]


class Lab(Dataset):
    def __init__(self, folder):
        self.folder = Path(folder)

    def records(self):
        USED.add("data")
        for path in sorted(self.folder.rglob("*.wrl")):
            label = {"NE": "calm", "SU": "startled"}.get(path.name[6:8])
            yield Record(path, path.parent.name, label) if label else "of no interest"


class CtrlC(pl.Callback):
    """Once, in the third fold and when the others are done, does as a terminal does."""

    def on_train_epoch_start(self, trainer, _):
        folder = Path(trainer.default_root_dir)
        if folder.name == "fold-002" and trainer.current_epoch and not Path("pressed").exists():
            while sum('"finished"' in f.read_text() for f in folder.parent.glob("*/run.json")) < 2:
                time.sleep(0.01)
            Path("pressed").write_text(str(os.getpid()))
            for process in (os.getpid(), os.getppid()):
                os.kill(process, signal.SIGINT)
            time.sleep(60)

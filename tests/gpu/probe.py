"""A callback that notes how a training really ran, in whichever process."""

import json
import os
import time
from pathlib import Path

import pytorch_lightning as pl
import torch


class Probe(pl.Callback):
    """Writes probe.json in the run's folder. A file named `interrupt` stops the second epoch."""

    def on_train_start(self, trainer, task):
        self.losses, self.times = [], []
        first = next(each for each in task.modules() if isinstance(each, torch.nn.Conv2d))
        first.register_forward_hook(self.note)

    def note(self, layer, _, output):
        if layer.training:
            self.device, self.dtype = output.device, output.dtype
            self.compiled = torch.compiler.is_compiling()

    def on_train_epoch_start(self, trainer, _):
        if trainer.current_epoch and Path("interrupt").exists():
            Path("interrupt").unlink()
            raise KeyboardInterrupt

    def on_train_batch_end(self, trainer, task, outputs, *_):
        self.losses.append(outputs["loss"])
        if trainer.global_step in (trainer.max_steps // 2, trainer.max_steps):  # After warming up.
            outputs["loss"].item()  # Waits for the device.
            self.times.append(time.perf_counter())

    def on_train_end(self, trainer, _):
        batch = trainer.train_dataloader.dataset[0]["input"]
        facts = {
            "device": self.device.type,
            "dtype": str(self.dtype).removeprefix("torch."),
            "compiled": self.compiled,
            "distributed": torch.distributed.is_initialized(),
            "process": os.getpid(),
            "mixed_on": batch.device.type,
            "losses": torch.stack(self.losses).tolist(),
            "timed_faces": len(batch) * (trainer.max_steps - trainer.max_steps // 2),
            "timed_seconds": self.times[-1] - self.times[0],
        }
        if trainer.is_global_zero:
            Path(trainer.default_root_dir, "probe.json").write_text(json.dumps(facts))

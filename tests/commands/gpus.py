"""GPUs that can be counted and chosen, but not used."""

import torch

from fer3dnet.core import hardware
from fer3dnet.training import trainer


def pretend_gpus(monkeypatch, count):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(trainer, "cuda_problem", lambda index: None if index < count else "absent")
    monkeypatch.setattr(hardware, "_working_device", lambda index: torch.device("cuda", index))

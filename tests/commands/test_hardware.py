"""Machines whose GPU does not work, through stand-ins for torch's view of it."""

import warnings

import pytest
import torch
from pytorch_lightning.accelerators import MPSAccelerator

from fer3dnet.core import hardware
from tests.helpers import command, read_json, refusal

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update"
V100 = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors"

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU would answer")


@pytest.fixture(autouse=True)
def not_yet_probed():
    def forget():
        for function in vars(hardware).values():
            getattr(function, "cache_clear", lambda: None)()

    forget()
    yield
    forget()


@pytest.fixture
def broken_gpu(monkeypatch):
    """Makes CUDA seem available and fail when used, and returns the list of its uses."""

    def install(message):
        def fail():
            uses.append(message)
            raise RuntimeError(message)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "_lazy_init", fail)
        return uses

    uses = []
    return install


def test_auto_trains_on_the_cpu_and_says_why_once(sets, broken_gpu, monkeypatch, capsys):
    uses = broken_gpu(OLD_DRIVER)
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    command("train", *sets.tiny, "trainer.accelerator=auto", "run_dir=out")
    messages = capsys.readouterr().err
    (line,) = (line for line in messages.splitlines() if "driver" in line)
    assert line.startswith("Using the CPU: ")
    assert "too old (found version 11040)); " in line
    assert "update the NVIDIA driver" in line
    assert "on cpu" in messages
    assert len(uses) == 1
    assert read_json("out/run.json")["status"] == "finished"


def test_prediction_falls_back_to_the_cpu_and_a_demanded_gpu_is_refused(
    sets, run, broken_gpu, capsys
):
    broken_gpu(V100)
    command("predict", run, sets.mesh)
    assert "no kernel image" in capsys.readouterr().err
    message = refusal("train", *sets.tiny, "trainer.accelerator=gpu")
    assert "no kernel image" in message
    assert "\n" not in message


def test_a_driver_that_torch_only_warns_of_is_named(sets, run, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(OLD_DRIVER, stacklevel=1))
    command("predict", run, sets.mesh)
    assert "driver on your system is too old" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "neighbours"), [("train", 8), ("prepare", 9)])
def test_no_stage_of_a_cpu_job_touches_the_gpu(sets, broken_gpu, name, neighbours):
    uses = broken_gpu(V100)
    command(name, *sets.tiny, f"synthesis.neighbours={neighbours}")  # Not in the cache.
    assert uses == []
    assert torch.cuda.is_available()

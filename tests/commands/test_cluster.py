"""Several ranks, on the CPU, with SLURM's variables set and a stand-in for srun."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning_fabric.plugins.environments.lightning import find_free_network_port
from lightning_fabric.utilities.rank_zero import rank_zero_only

from fer3dnet.core.threads import thread_count
from fer3dnet.training.task import ExpressionTask
from fer3dnet.workflows import train as workflow
from tests.commands.gpus import pretend_gpus
from tests.helpers import PROJECT, command, finish, read_json, refusal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="SLURM runs on Linux")

JOB = {"SLURM_JOB_ID": "77", "SLURM_JOB_NAME": "job", "SLURM_NODELIST": "127.0.0.1"}
FIRST_TASK = {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
SHELL = {"SLURM_JOB_NAME": "bash", "SLURM_TASK_PID": str(os.getppid())}  # srun --pty bash
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
export SLURM_STEP_NUM_TASKS=2
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
"$@" && wait $!
"""
# The first rank finds each epoch better than the last, and the second finds it worse.
DISAGREEING_RANKS = f"""#!{sys.executable}
import itertools, os, torch
from fer3dnet.cli.main import main
from fer3dnet.training.task import SCORE, ExpressionTask

def disagreeing(task, part, scored=ExpressionTask._scored, epochs=itertools.count()):
    *answers, scores = scored(task, part)
    score = 0.5 + next(epochs) * (0.01 - torch.distributed.get_rank() / 50)
    return *answers, scores | {{SCORE: score}}

ExpressionTask._scored = disagreeing
if "SLURM_GPUS_PER_TASK" in os.environ:
    torch.cuda.device_count = lambda: 1
main()
"""


def allocation(tasks, nodes=1, srun=True):
    """Return what SLURM sets for --ntasks and --nodes, in a batch script or srun's first task."""
    asked = {"SLURM_NTASKS": str(tasks), "SLURM_NNODES": str(nodes), "ENVIRONMENT": "BATCH"}
    return JOB | FIRST_TASK | asked | ({"SLURM_STEP_NUM_TASKS": str(tasks)} if srun else {})


@pytest.fixture
def environment(monkeypatch):
    """A copy of the environment, as Lightning writes to it, with a stand-in for each command."""
    Path("bin").mkdir()
    for name, text in (("srun", SRUN), ("fer3dnet", DISAGREEING_RANKS)):
        Path("bin", name).write_text(text)
        Path("bin", name).chmod(0o755)
    before, threads = os.environ.copy(), torch.get_num_threads()
    os.environ["PATH"] = f"{Path('bin').absolute()}:{os.environ['PATH']}"
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(find_free_network_port()))
    yield os.environ
    os.environ.clear()
    os.environ.update(before)
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("line", "tasks"),
    [
        (["bash", PROJECT / "tools/train.sbatch"], 2),
        (["fer3dnet", "train", "trainer=ddp", "trainer.devices=2"], 1),
    ],
    ids=["sbatch file", "one task"],
)
def test_two_ranks_that_disagree_train_and_count_each_scan_once(sets, environment, line, tasks):
    environment.update(allocation(tasks, srun=False), SLURM_CPUS_PER_TASK="1")
    environment.update(SLURM_NTASKS_PER_NODE=str(tasks), SLURM_GPUS_PER_TASK="1")
    line = [*line, *sets.tiny, "training.epoch_steps=2", "callbacks=lr_monitor", "logger=csv"]
    output = finish(
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    )
    assert "on 2 cpu devices" in output
    (folder,) = Path("runs").iterdir()
    assert torch.load(folder / "best.ckpt", weights_only=True)["global_step"] == 4
    command("evaluate", f"checkpoint={folder}", "run_dir=alone")
    together, alone = read_json(folder / "metrics.json"), read_json("alone/metrics.json")
    assert together["test"]["count"] == 21
    assert together["test"]["confusion"] == alone["test"]["confusion"]


class Planned(Exception):  # noqa: N818
    pass


@pytest.fixture
def planned(sets, monkeypatch):
    """Returns the trainer that a command would train with, and its threads as an attribute."""

    def stop(*arguments):
        trainer = original(*arguments)
        trainer.threads = thread_count()
        raise Planned(trainer)

    def plan(*overrides):
        with pytest.raises(Planned) as stopped:
            command("train", *sets.tiny, *overrides)
        return stopped.value.args[0]

    original = workflow.make_trainer
    monkeypatch.setattr(workflow, "make_trainer", stop)
    return plan


@pytest.mark.parametrize(
    ("job", "overrides", "layout"),
    [
        (allocation(8), ["trainer=ddp"], (8, 1, 8)),
        (allocation(8, nodes=2), ["trainer=ddp"], (4, 2, 8)),
        (allocation(1), ["trainer=ddp", "trainer.devices=4"], (4, 1, 4)),
        (allocation(8, srun=False), [], (1, 1, 1)),
        (allocation(4) | SHELL, [], (1, 1, 1)),
        (allocation(4) | SHELL | {"SLURM_JOB_NAME": "zsh", "SLURM_PTY_PORT": "1"}, [], (1, 1, 1)),
        (allocation(4) | SHELL, ["trainer=ddp", "trainer.devices=2"], (2, 1, 2)),
        (allocation(4) | SHELL | {"SLURM_TASK_PID": str(os.getpid())}, ["trainer=ddp"], (4, 1, 4)),
    ],
)
def test_the_ranks_follow_the_tasks_that_were_started(environment, planned, job, overrides, layout):
    environment.update(job)
    trainer = planned(*overrides)
    assert (trainer.num_devices, trainer.num_nodes, trainer.world_size) == layout


@pytest.mark.parametrize(
    ("job", "overrides", "cause"),
    [
        (allocation(8), [], "srun started 8 tasks"),
        (allocation(8), ["trainer=ddp", "trainer.devices=4"], "srun started 8 tasks"),
        (allocation(7, nodes=2), ["trainer=ddp"], "use --ntasks-per-node"),
        (allocation(8, nodes=2, srun=False), ["trainer=ddp", "trainer.num_nodes=2"], "needs srun"),
        ({}, ["-m", "trainer.devices=2", "seed=0,1"], "a command for each"),
    ],
)
def test_tasks_that_do_not_fit_the_trainer_are_refused(sets, environment, job, overrides, cause):
    environment.update(job)
    assert cause in refusal("train", *sets.tiny, *overrides)


@pytest.mark.parametrize(("visible", "device"), [(1, "cuda:0"), (4, "cuda:2")])
def test_a_task_finds_its_gpu_whether_or_not_it_sees_the_others(
    environment, planned, monkeypatch, visible, device
):
    pretend_gpus(monkeypatch, visible)
    monkeypatch.setattr(rank_zero_only, "rank", 0)  # Lightning sets it for the whole process.
    environment.update(
        allocation(8, nodes=2), SLURM_PROCID="6", SLURM_LOCALID="2", SLURM_NODEID="1"
    )
    trainer = planned("trainer=ddp", "trainer.accelerator=gpu", "trainer.precision=32-true")
    assert str(trainer.strategy.root_device) == device
    ranks = trainer.strategy.distributed_sampler_kwargs
    assert ranks == {"num_replicas": 8, "rank": 6}


def test_a_tasks_cores_are_not_divided_among_the_devices(environment, planned):
    environment.pop("OMP_NUM_THREADS", None)
    environment.update(allocation(8), SLURM_CPUS_PER_TASK="8")
    assert planned("trainer=ddp").threads == 8


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_ranks_draw_different_batches_with_their_own_cores(sets, monkeypatch):
    loaders, original = [], ExpressionTask.on_train_epoch_start

    def record(module):
        for rank in (0, 1):
            with monkeypatch.context() as patched:
                patched.setenv("OMP_NUM_THREADS", "8")  # What Lightning leaves a rank of 16 cores.
                patched.setattr(type(module.trainer), "num_devices", 2)
                patched.setattr(module.trainer.strategy, "_root_device", torch.device("cuda"))
                patched.setattr(module.trainer.strategy, "world_size", 2)
                patched.setattr(module.trainer.strategy, "global_rank", rank)
                loader = module.trainer.datamodule.train_dataloader()
                loaders.append((list(loader.sampler), loader.num_workers))
        original(module)

    monkeypatch.setattr(ExpressionTask, "on_train_epoch_start", record)
    command("train", *sets.tiny, "training.epoch_steps=2", "run_dir=out")
    assert loaders == [([0, 2], 7), ([1, 3], 7), ([4, 6], 7), ([5, 7], 7)]

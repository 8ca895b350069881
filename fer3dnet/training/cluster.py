"""Fitting the trainer's processes to the tasks that SLURM has started."""

import os
from typing import Any

import torch
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from fer3dnet.core.errors import InputError


class _OwnGpu(SLURMEnvironment):
    """Tasks that each see only their own GPU, as device 0. To Lightning, each is a node."""

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return self.global_rank()

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """`fitted_to` has checked them against the real nodes."""


def cluster_environment() -> ClusterEnvironment | None:
    """Return who starts the ranks in a SLURM job: `srun`, or else Lightning. Outside one, None.

    Lightning's own guess is always `srun`, so that a job of one task would use one GPU, and a
    script without `srun` would wait for ranks that never come.
    """
    if "SLURM_NTASKS" not in os.environ or TorchElasticEnvironment.detect():
        return None
    if (tasks := _started_tasks()) == 1:
        return LightningEnvironment()
    if "," in os.environ.get("SLURM_TASKS_PER_NODE", "") or tasks % _nodes():
        raise InputError("every node must run as many tasks as the others; use --ntasks-per-node")
    os.environ["SLURM_NTASKS_PER_NODE"] = str(tasks // _nodes())  # Lightning insists on it.
    if (cores := os.environ.get("SLURM_CPUS_PER_TASK")) and "OMP_NUM_THREADS" not in os.environ:
        # These are one task's, which Lightning would divide among the devices again.
        os.environ["OMP_NUM_THREADS"] = cores
        torch.set_num_threads(int(cores))
    return _OwnGpu() if torch.cuda.device_count() == 1 else SLURMEnvironment()


def fitted_to(environment: ClusterEnvironment | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the `trainer` settings with one device for each of `srun`'s tasks, or refuse them."""
    devices, nodes = options["devices"], options["num_nodes"]
    if not isinstance(environment, SLURMEnvironment):
        if environment and nodes > 1 and "NODE_RANK" not in os.environ:
            raise InputError(f"trainer.num_nodes={nodes} needs srun, with one task for each GPU")
        return options
    tasks = environment.world_size() // _nodes()
    devices = tasks if devices in ("auto", -1) else devices
    count = len(devices) if isinstance(devices, list) else devices
    if count != tasks or nodes not in (1, _nodes()):
        raise InputError(
            f"srun started {tasks} tasks on each of {_nodes()} nodes, which does not fit "
            f"trainer.devices={devices} and trainer.num_nodes={nodes}. Give trainer=ddp for one "
            "GPU in each task, or ask SLURM for --ntasks=1"
        )
    if isinstance(environment, _OwnGpu):
        return options | {"devices": 1, "num_nodes": environment.world_size()}
    return options | {"devices": devices, "num_nodes": _nodes()}


def local_rank(environment: ClusterEnvironment | None) -> int:
    """Return this process's place among those of its node."""
    return (environment or LightningEnvironment()).local_rank()


def _started_tasks() -> int:
    """A job's own shell, which runs once, also has SLURM_NTASKS: the number that was asked for."""
    if _was_typed():
        return 1
    is_shell = os.environ.get("ENVIRONMENT") == "BATCH" or "SLURM_PROCID" not in os.environ
    return int(
        os.environ.get("SLURM_STEP_NUM_TASKS", 1 if is_shell else os.environ["SLURM_NTASKS"])
    )


def _was_typed() -> bool:
    """In `srun -n 4 --pty bash` only the first task has the terminal, so a command runs once.

    Lightning knows such a job by its name. A further `srun` in it keeps that name, and then this
    process is itself a task.
    """
    is_named = SLURMEnvironment.job_name() in ("bash", "interactive")
    is_task = os.environ.get("SLURM_TASK_PID") == str(os.getpid())
    return (is_named or "SLURM_PTY_PORT" in os.environ) and not is_task


def _nodes() -> int:
    return int(os.environ.get("SLURM_NNODES", 1))

"""The cores and memory that this process may use, which in a job or container is not all."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def core_limit() -> int:
    """Return the fewest cores that the affinity mask, a cgroup's quota or SLURM allows."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _slurm_cores() or cores, *_core_quotas())


def memory_limit() -> int | None:
    """Return the fewest bytes that the machine, a cgroup or SLURM allows, if any of them says."""
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * (_slurm_cores() or 1)
    limits = [megabytes * 2**20]
    limits += [size for (size,) in _numbers("", "memory.max")]
    limits += [size for (size,) in _numbers("memory", "memory.limit_in_bytes")]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(filter(None, limits), default=None)


def _slurm(name: str) -> int:
    return int(os.environ.get(f"SLURM_{name}") or 0)


def _slurm_cores() -> int:
    return _slurm("CPUS_ON_NODE") or _slurm("CPUS_PER_TASK")


@cache
def _core_quotas() -> list[int]:
    shares = [*_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in shares if quota > 0]


def _numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in some files of this process's cgroup, and of each one above it.

    Version 1 has a tree for each controller, and version 2 one without a name. A container may see
    its own cgroup as the root. Where there is no limit, a file is missing or says `max`.
    """
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents) if controller in controllers.split(",") else ():
            with suppress(OSError, ValueError):
                texts = [(CGROUPS / controller / group / file).read_text() for file in files]
                yield [int(word) for word in " ".join(texts).split()]

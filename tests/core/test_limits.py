"""A container's or a job's cgroups, as files."""

import os
from pathlib import Path

import pytest

from fer3dnet.core import limits

GIB = 2**30


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"memory.max": 4 * GIB, "cpu.max": "150000 100000"}, (2, 4 * GIB)),
        (
            "0::/job/step",
            {"job/memory.max": GIB, "job/step/memory.max": "max", "job/step/cpu.max": "max 100000"},
            (64, GIB),
        ),
        (
            "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/",
            {
                "memory/memory.limit_in_bytes": 2 * GIB,
                "cpu/cpu.cfs_quota_us": 300000,
                "cpu/cpu.cfs_period_us": 100000,
            },
            (3, 2 * GIB),
        ),
        (
            "4:memory:/job\n2:cpu:/job",
            {
                "memory/job/memory.limit_in_bytes": 2**63 - 4096,
                "cpu/job/cpu.cfs_quota_us": -1,
                "cpu/job/cpu.cfs_period_us": 100000,
            },
            (64, 1024 * GIB),
        ),
    ],
    ids=["v2 container", "v2 job", "v1 container", "v1 unlimited"],
)
def test_the_tightest_limit_holds(monkeypatch, memberships, files, expected):
    for name, text in {"memberships": memberships, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "MEMBERSHIPS", Path("memberships"))
    monkeypatch.setattr(limits, "CGROUPS", Path())
    monkeypatch.setattr(limits, "_core_quotas", limits._core_quotas.__wrapped__)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sysconf", lambda _: 2**20, raising=False)
    assert (limits.core_limit(), limits.memory_limit()) == expected

"""Running this checkout, and beside it another commit, in fresh processes with equal threads."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import Bench, report
from fer3dnet.core.threads import thread_count

CHECKOUT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Version:
    """An interpreter, and the folder of the fer3dnet to run if that is not the installed one."""

    python: str
    source: Path | None = None

    def run(self, folder: Path, *arguments: object) -> str:
        """Run Python in a `folder` that holds no fer3dnet, and return what it prints."""
        settings = {"OMP_NUM_THREADS": str(thread_count()), "PYTHONPATH": str(self.source or "")}
        line, env = [self.python, *map(str, arguments)], os.environ | settings
        run = subprocess.run(line, cwd=folder, env=env, capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(f"{self.source or self.python} failed:\n{run.stderr}")
        return run.stdout

    def seconds(self, folder: Path, *arguments: object) -> float:
        """Time a whole `fer3dnet` command."""
        start = time.perf_counter()
        self.run(folder, "-m", "fer3dnet", *arguments)
        return time.perf_counter() - start


def versions(bench: Bench) -> list[Version]:
    """Return this checkout, and after it the one that `--against` names."""
    other = [_other(bench.against, bench.scratch)] if bench.against else []
    return [Version(sys.executable, CHECKOUT), *other]


def show(what: str, times: Sequence[float]) -> None:
    """Report each version's time, given in seconds, and their ratio."""
    own, *other = (f"{1000 * t:.1f} ms" if t < 1 else f"{t:.1f} s" for t in times)
    report(
        what,
        f"{own}; the other commit {other[0]}; {times[1] / times[0]:.1f} times" if other else own,
    )


def _other(name: str, scratch: Path) -> Version:
    """Take an interpreter as it is, or unpack a git revision to run it on this one."""
    if python := shutil.which(name):
        return Version(str(Path(python).absolute()))
    archive, source = scratch / "other.tar", scratch / "other"
    if source.exists():
        return Version(sys.executable, source)
    line = ["git", "-C", str(CHECKOUT), "archive", "-o", str(archive), "--end-of-options", name]
    if subprocess.run(line, check=False).returncode:
        sys.exit(f"{name} is neither a Python interpreter nor a git revision")
    shutil.unpack_archive(archive, source)
    (source / "conf").rename(source / "fer3dnet" / "conf")  # Where an install puts it.
    return Version(sys.executable, source)

"""From scan to verdict, for this checkout and beside it for another commit."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, report, report_ratio
from fer3dnet.core.threads import thread_count

CHECKOUT = Path(__file__).parents[1]
STORED = CHECKOUT / "tests/stored/format-2/network.ckpt"  # Opens in every release since 0.2.0.
SCANS, ROUNDS = 40, 3
DEPTH_FRAMES = ("depth_png", "depth_camera")  # Release 0.2.0 cannot register these.

# Uses only what every release has. A first pass warms up.
_BATCH = """
import sys, time, fer3dnet
model, scans = fer3dnet.load_model(sys.argv[1], "cpu"), sys.argv[2:]
model.predict(scans[:4])
start = time.perf_counter()
verdicts = model.predict(scans)
print((time.perf_counter() - start) / len(scans), sum(bool(each.error) for each in verdicts))
"""


@dataclass(frozen=True)
class _Version:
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


def verdicts(bench: Bench) -> None:
    """Time batches of scans and one whole command. The versions take turns, and the best counts."""
    checkpoint = (bench.checkpoint or STORED).absolute()
    versions = [_Version(sys.executable, CHECKOUT)]
    versions += [_other(bench.against, bench.scratch)] if bench.against else []

    def batch(version: _Version, scans: list[Path]) -> list[float]:
        return list(
            map(float, version.run(bench.scratch, "-c", _BATCH, checkpoint, *scans).split())
        )

    def command(version: _Version, scan: Path) -> float:
        start = time.perf_counter()
        version.run(bench.scratch, "-m", "fer3dnet", "predict", checkpoint, scan)
        return time.perf_counter() - start

    def show(what: str, times: list[float]) -> None:
        if len(times) > 1:
            report_ratio(what, times[0], "the other commit", times[1])
        else:
            report(what, f"{1000 * times[0]:,.1f} ms")

    ours = {}
    for name, scans in _sets(bench).items():
        timed = versions[:1] if name in DEPTH_FRAMES else versions
        times, refused = np.min([[batch(v, scans) for v in timed] for _ in range(ROUNDS)], 0).T
        counts = " and ".join(f"{count:.0f}" for count in refused)
        show(f"Scan to verdict, {len(scans)} {name} scans, {counts} refused", times.tolist())
        ours[name] = times[0]
        if name in DEPTH_FRAMES:
            report(f"A {name} frame, in studio scans", f"{ours[name] / ours['studio']:.1f}")
    rounds = [[command(v, bench.studio()[0]) for v in versions] for _ in range(1 + ROUNDS)]
    show("One predict of one scan, with start-up", np.min(rounds, 0).tolist())


def _sets(bench: Bench) -> dict[str, list[Path]]:
    """Return the same random choice of each kind of scan that is at hand."""
    found = {"studio": bench.studio(), "field": bench.field()}
    if bench.conditions:
        for name in ("any_scale", *DEPTH_FRAMES):
            paths = (bench.conditions.absolute() / name).glob("*/*")
            found[name] = sorted(path for path in paths if path.suffix in (".ply", ".png"))
    return {
        name: [paths[at] for at in np.random.default_rng(0).permutation(len(paths))[:SCANS]]
        for name, paths in found.items()
        if paths
    }


def _other(name: str, scratch: Path) -> _Version:
    """Take an interpreter as it is, or unpack a git revision to run it on this one."""
    if python := shutil.which(name):
        return _Version(str(Path(python).absolute()))
    archive, source = scratch / "other.tar", scratch / "other"
    line = ["git", "-C", str(CHECKOUT), "archive", "-o", str(archive), "--end-of-options", name]
    if subprocess.run(line, check=False).returncode:
        sys.exit(f"{name} is neither a Python interpreter nor a git revision")
    shutil.unpack_archive(archive, source)
    return _Version(sys.executable, source)

"""What the benchmarks share: the simulated scans, timing, and a table of results."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.core.arrays import Floats
from fer3dnet.core.cache import Cache
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.registrar import Registrar, prepare_each
from fer3dnet.headmodel.template import build_template

P = 15_000


@dataclass
class Bench:
    """A folder with `studio` and `field` sets, and what else a benchmark may need."""

    root: Path
    scratch: Path
    checkpoint: Path | None
    conditions: Path | None
    against: str | None = None

    def studio(self, code: str = "") -> list[Path]:
        """Return the meshes whose expression code, such as SU04, starts with `code`."""
        return sorted(self.root.glob(f"studio/*/*_{code}*_F3D.wrl"))

    def field(self) -> list[Path]:
        """Return the neutral and emotion grids."""
        return sorted(self.root.glob("field/*/*/*_[NE]_*.bnt"))

    def registered(self, paths: Sequence[Path]) -> Floats:
        """Return the (N, P, 3) registered meshes."""
        records = [Record(path, "", "", None, path.with_suffix(".bnd")) for path in paths]
        registrar = Registrar(load_landmark_net(), Cache(self.scratch / "cache"), "guide")
        surfaces = prepare_each(registrar.for_training, records).items
        return np.array([template_mesh(surface, build_template(P)) for surface in surfaces])


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest of several timings. With more than one, the first warms up."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


def report(what: str, value: str) -> None:
    """Print a row of the table."""
    print(f"| {what} | {value} |", flush=True)


def report_ratio(what: str, ours: float, peer: str, theirs: float) -> None:
    """Print two times, in seconds, and their ratio."""
    times = f"{1000 * ours:,.4g} ms; {peer} {1000 * theirs:,.1f} ms"
    report(what, f"{times}; {theirs / ours:,.1f} times")

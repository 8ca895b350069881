"""From scan to verdict, for this checkout and beside it for another commit."""

from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, report
from benchmarks.versions import CHECKOUT, Version, show, versions

STORED = CHECKOUT / "tests/stored/format-2/network.ckpt"  # Opens in every release since 0.2.0.
SCANS, ROUNDS = 100, 2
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


def verdicts(bench: Bench) -> None:
    """Time batches of scans and one whole command. The versions take turns, and the best counts."""
    checkpoint = (bench.checkpoint or STORED).absolute()
    both = versions(bench)

    def batch(version: Version, scans: list[Path]) -> list[float]:
        return list(
            map(float, version.run(bench.scratch, "-c", _BATCH, checkpoint, *scans).split())
        )

    ours = {}
    for name, scans in _sets(bench).items():
        timed = both[:1] if name in DEPTH_FRAMES else both
        times, refused = np.min([[batch(v, scans) for v in timed] for _ in range(ROUNDS)], 0).T
        counts = " and ".join(f"{count:.0f}" for count in refused)
        show(f"Scan to verdict, {len(scans)} {name} scans, {counts} refused", times.tolist())
        ours[name] = times[0]
        if name in DEPTH_FRAMES:
            report(f"A {name} frame, in studio scans", f"{ours[name] / ours['studio']:.1f}")
    line = bench.scratch, "predict", checkpoint, bench.studio()[0]
    rounds = [[v.seconds(*line) for v in both] for _ in range(1 + ROUNDS)]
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

"""Whole commands in fresh processes, start-up included."""

import resource
import shutil
from pathlib import Path

from benchmarks.harness import Bench, report
from benchmarks.versions import Version, show, versions

_TINY = ("data.simulated_subjects=8", "trainer.max_steps=2", "logger=none")


def commands(bench: Bench) -> None:
    """Run every command on a small input and on a large one. `demo` and `folds` time training."""
    out, one, many, both_versions = bench.scratch, bench.field()[0], bench.field(), versions(bench)
    sets = ["data=bu3dfe", f"data.root={bench.root}/studio", "cache_dir=cache"]
    both = [*sets, "cross=bosphorus", f"cross.root={bench.root}/field"]
    folders = [_warmed(version, out / f"commands-{n}") for n, version in enumerate(both_versions)]

    def timed(label: str, *line: object, is_new: bool = False) -> None:
        pairs = list(zip(both_versions, folders, strict=True))[: 1 if is_new else None]
        show(label, [version.seconds(folder, *line) for version, folder in pairs])

    timed("--help", "--help")
    timed("simulate, 1 subject", "simulate", "one", "--studio", 1, "--field", 0)
    timed("simulate, 20 + 20 subjects", "simulate", "more", "--studio", 20, "--field", 20)
    timed("prepare, empty cache", "prepare", *both)
    timed("prepare, full cache", "prepare", *both)
    timed("train, 1 step and no cross set", "train", *sets, "trainer.max_steps=1", "run_dir=run")
    timed("train, with the cross set", "train", *both, "run_dir=whole")
    timed("evaluate, both sets", "evaluate", "checkpoint=run", *both, "run_dir=scored")
    for label, scans in (("1 scan", [one]), ("200 scans", many[:200])):
        timed(f"predict, {label}", "predict", "run", *scans, "-o", "out.csv")
        timed(f"render, {label}", "render", *scans, "-o", "pictures")
        timed(f"register, {label}", "register", *scans, "-o", "meshes", is_new=True)
    timed("inspect, 1 scan", "inspect", one, "-o", "scan.png")
    timed(f"inspect, {len(many)} scans", "inspect", bench.root / "field", "--cache-dir", "cache")
    timed("synthesize, 13,000 PNGs", "synthesize", *sets, "synthesis.cap=1000", "run_dir=pngs")
    wide = ["recipe=robust", "output.count=13000", "run_dir=maps"]
    timed("synthesize, 13,000 maps", "synthesize", *sets, *wide, is_new=True)
    timed("baseline, with the cross set", "baseline", *both, "run_dir=li")
    timed("compare", "compare", "run")
    timed("export", "export", "run", "-o", "model.onnx")
    timed("cache", "cache", "--cache-dir", "cache", is_new=True)


def demo(bench: Bench) -> None:
    """Time what `make demo` runs, from an empty cache, and measure what it leaves there."""
    times = []
    for number, version in enumerate(versions(bench)):
        folder = _warmed(version, bench.scratch / f"demo-{number}")
        times.append(version.seconds(folder, "train", "data=demo", "cross=demo", "cache_dir=cache"))
        size = sum(512 * path.stat().st_blocks for path in (folder / "cache").rglob("*"))
        report("The demo's cache" + ", in the other commit" * number, f"{size / 1e6:,.0f} MB")
        shutil.rmtree(folder)
    show("The demo", times)


def folds(bench: Bench) -> None:
    """Time ten folds of the default recipe over 60 people, from an empty cache."""
    line = [
        "train",
        "data=bu3dfe",
        f"data.root={bench.root}/studio",
        "split=li1",
        "cache_dir=cache",
    ]
    times = [
        version.seconds(_warmed(version, bench.scratch / f"folds-{number}"), *line)
        for number, version in enumerate(versions(bench))
    ]
    show("Ten folds", times)


def scaling(bench: Bench) -> None:
    """Train on ten times the usual number of people, from an empty cache."""
    version = versions(bench)[0]
    for people in (100, 1000):
        folder = _warmed(version, bench.scratch / f"scaling-{people}")
        line = [f"data.simulated_subjects={people}", "trainer.max_steps=20", "cache_dir=cache"]
        taken = version.seconds(folder, "train", *line)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        report(f"train, {people:,} subjects and 20 steps", f"{taken:.0f} s, at most {peak:.1f} GB")
        shutil.rmtree(folder)


def _warmed(version: Version, folder: Path) -> Path:
    """Return a new folder, having had the version compile its loops."""
    folder.mkdir()
    version.seconds(
        folder, "train", *_TINY, "cross=demo", f"cache_dir={folder.parent}/warm", "run_dir=warm"
    )
    return folder

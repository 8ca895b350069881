"""Whole commands in fresh processes, start-up included."""

import subprocess
import sys
import time

from benchmarks.harness import Bench, report


def _time(label: str, *arguments: object) -> None:
    start, line = time.perf_counter(), [sys.executable, "-m", "fer3dnet", *map(str, arguments)]
    run = subprocess.run(line, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"{label} failed:\n{run.stderr}")
    report(label, f"{time.perf_counter() - start:.2f} s")


def commands(bench: Bench) -> None:
    """Run every command on a small input and on a large one."""
    out, one, many = bench.scratch, bench.field()[0], bench.field()
    cache = f"cache_dir={out}/commands"
    sets = ["data=bu3dfe", f"data.root={bench.root}/studio", cache]
    both = [*sets, "cross=bosphorus", f"cross.root={bench.root}/field"]
    _time("--help", "--help")
    _time("simulate, 1 subject", "simulate", out / "one", "--studio", 1, "--field", 0)
    _time("simulate, 20 + 20 subjects", "simulate", out / "more", "--studio", 20, "--field", 20)
    _time("prepare, empty cache", "prepare", *both)
    _time("prepare, full cache", "prepare", *both)
    _time(
        "train, 1 step and no cross set",
        "train",
        *sets,
        "trainer.max_steps=1",
        f"run_dir={out}/run",
    )
    _time(
        "evaluate, both sets", "evaluate", f"checkpoint={out}/run", *both, f"run_dir={out}/scored"
    )
    for label, scans in (("1 scan", [one]), (f"{len(many)} scans", many)):
        _time(f"predict, {label}", "predict", out / "run", *scans, "-o", out / "out.csv")
        _time(f"render, {label}", "render", *scans, "-o", out / "pictures")
    _time("inspect, 1 scan", "inspect", one, "-o", out / "scan.png")
    _time(
        f"inspect, {len(many)} scans",
        "inspect",
        bench.root / "field",
        "-o",
        out / "set.html",
        "--cache-dir",
        out / "commands",
    )
    _time(
        "synthesize, 13,000 PNGs at 224 px",
        "synthesize",
        *sets,
        "synthesis.cap=1000",
        "render.size=224",
        f"run_dir={out}/shards",
    )
    _time("train, with the cross set", "train", *both, f"run_dir={out}/whole")
    _time("baseline, with the cross set", "baseline", *both, f"run_dir={out}/li")
    _time("compare", "compare", out / "run")
    _time("export", "export", out / "run", "-o", out / "model.onnx")

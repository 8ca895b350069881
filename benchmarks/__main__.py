"""`python -m benchmarks SETS [NAME...]` prints a Markdown table. See docs/performance.md."""

import argparse
import platform
import re
import tempfile
from importlib import import_module
from pathlib import Path

import torch
from threadpoolctl import threadpool_info

from benchmarks.harness import Bench, report
from fer3dnet.core.hardware import CPU, gains_from_bf16
from fer3dnet.core.threads import thread_count

# Imported only when chosen, as each needs other peers.
MODULES = {
    "reading": "rendering",
    "rendering": "rendering",
    "energies": "energies",
    "agreement": "energies",
    "repeatability": "energies",
    "selection": "energies",
    "correspondence": "correspondence",
    "landmarks": "alignment",
    "conditions": "alignment",
    "mixing": "training",
    "training": "training",
    "descriptors": "baseline",
    "cascade": "baseline",
    "commands": "commands",
    "demo": "commands",
    "folds": "commands",
    "scaling": "commands",
    "verdicts": "verdicts",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("sets", type=Path, help="a folder with studio and field, and perhaps truth")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MODULES)}")
parser.add_argument("--checkpoint", type=Path, help="for conditions and verdicts")
parser.add_argument("--conditions", type=Path, help="the folder of the same faces under each")
parser.add_argument(
    "--against", help="to time beside this one: a git revision, or another install's python"
)
options = parser.parse_args()
if unknown := set(options.names) - MODULES.keys():
    parser.error(f"there is no benchmark {', '.join(unknown)}")

print("| Measure | Result |\n| --- | --- |")
kernels = {library.get("architecture") for library in threadpool_info()} - {None}
gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
info = Path("/proc/cpuinfo")
named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
cores = f"{thread_count()} cores of {named[1] if named else platform.processor()}"
features = torch.backends.cpu.get_cpu_capability() + ", bf16" * gains_from_bf16(CPU)
report("Machine", f"{cores} ({features}), BLAS {', '.join(kernels)}, {gpu}")
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(
        options.sets.absolute(),
        Path(scratch),
        options.checkpoint,
        options.conditions,
        options.against,
    )
    for name in options.names or MODULES:
        if (
            name in ("correspondence", "landmarks", "cascade")
            and not (bench.root / "truth").is_dir()
        ):
            report(name, "not run: the sets have no truth folder")
        elif name == "conditions" and not (bench.checkpoint and bench.conditions):
            report(name, "not run: it needs --checkpoint and --conditions")
        else:
            getattr(import_module(f"benchmarks.{MODULES[name]}"), name)(bench)

"""The `fer3dnet` command. Each workflow is imported only when it runs, so that help is instant."""

import argparse
import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fer3dnet.core.errors import InputError, describe
from fer3dnet.core.signals import exit_on_signals

CONFIGURED = {
    "train": "train on synthetic faces, and test on unseen people",
    "evaluate": "score a checkpoint on labelled scans",
    "prepare": "register scans ahead of training",
    "synthesize": "export the synthetic faces for other tools",
    "ablate": "tabulate what each part of the default recipe adds",
    "baseline": "train and test the descriptors and SVMs of Li et al.",
}


@exit_on_signals()
def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends in one line and exit status 1."""
    if arguments is None:  # The process is ours. Collecting would take a quarter of its start-up.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if arguments and arguments[0] in CONFIGURED:
            from fer3dnet.cli.configured import run_configured

            run_configured(arguments[0], CONFIGURED[arguments[0]], arguments[1:])
        else:
            options = vars(_parser().parse_args(arguments))
            name = options.pop("command").replace("-", "_")
            from fer3dnet.core.progress import show_progress

            show_progress()
            getattr(import_module(f"fer3dnet.workflows.{name}"), name)(**options)
    except (InputError, OSError) as error:
        sys.exit(f"error: {describe(error)}")


def _whole(least: int, most: int = 10**9) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most:,}")
        return int(text)

    return whole_number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fer3dnet", description="Train 3D facial expression recognisers on synthetic faces."
    )
    parser.add_argument("--version", action="version", version=version("fer3dnet"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Callable[..., object]:
        description = f"{purpose[0].upper()}{purpose[1:]}."
        return commands.add_parser(name, help=purpose, description=description).add_argument

    for name, purpose in CONFIGURED.items():
        command(name, purpose)

    def trust(add: Callable[..., object]) -> None:
        meaning = "a class of your own that the checkpoint may run, such as mine.Tiny"
        add("--trust", action="append", default=[], metavar="CLASS", help=meaning)

    add = command("predict", "recognise the expression of each scan")
    add(
        "paths",
        type=Path,
        nargs="+",
        metavar="FILE_OR_FOLDER",
        help="scans, after a .ckpt file or run folder unless the built-in recogniser is to answer",
    )
    add("--neutral", type=Path, metavar="FILE", help="the same person's neutral scan")
    trust(add)
    add("-o", "--out", type=Path, help="the CSV to write (default: standard output)")

    add = command("render", "draw each scan's depth, azimuth and elevation")
    add("paths", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    add("-o", "--out", type=Path, required=True, metavar="DIR")
    add("--size", type=_whole(8, 2048), help="pixels a side (default: 224)")
    add("--checkpoint", type=Path, help="draw as this checkpoint does")
    add("--rgb", action="store_true", help="write one RGB image, not the channels side by side")
    trust(add)

    add = command("register", "lay one template mesh on each scan, for shape statistics")
    add("paths", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    add("-o", "--out", type=Path, required=True, metavar="DIR", help="gets NAME.ply and NAME.json")
    add("--vertices", type=_whole(1000, 60_000), default=15_000, help="of the mesh (%(default)s)")
    add("--weights", type=Path, metavar="FILE.npz", help="from train-landmarks")

    add = command("inspect", "picture a scan's landmarks and fit, or check a whole dataset")
    add("path", type=Path, metavar="FILE_OR_DATASET", help="a scan, a folder or a manifest")
    add("-o", "--out", type=Path, help="the PNG or HTML file to write (default: named after it)")
    add("--subject-pattern", help="for a folder of classes, as data.subject_pattern")
    add("--cache-dir", type=Path)

    add = command("simulate", "write simulated sets in the BU-3DFE and Bosphorus layouts")
    add("out", type=Path, metavar="OUT", help="gets the folders studio and field")
    add(
        "--studio",
        type=_whole(0),
        default=40,
        metavar="N",
        help="BU-3DFE subjects (%(default)s)",
    )
    add(
        "--field",
        type=_whole(0),
        default=20,
        metavar="N",
        help="Bosphorus subjects (%(default)s)",
    )
    add("--seed", type=_whole(0), default=0)
    add("--head-model", type=Path, metavar="FILE.npz", help="in place of the embedded one")
    add("--textures", action="store_true", help="photograph each scan, for baseline")
    add(
        "--action-units",
        action="store_true",
        help="add action units, poses and occlusions to the Bosphorus subjects",
    )

    add = command("compare", "tabulate runs, with their intervals and paired differences")
    add("folders", type=Path, nargs="+", metavar="RUN_OR_SWEEP_DIR")
    add("-o", "--out", type=Path, help="a .md, .csv or .tex file (default: Markdown, shown)")
    add(
        "--metric",
        choices=("balanced_accuracy", "accuracy", "macro_f1"),
        default="balanced_accuracy",
    )

    add = command("export", "write a checkpoint as ONNX, with its preprocessing settings")
    add("checkpoint", type=Path, help="a .ckpt file or a run folder")
    add("-o", "--out", type=Path, required=True, metavar="MODEL.onnx")
    trust(add)

    add = command("cache", "show how much room the cache takes, or clear it")
    add("--clear", action="store_true", help="delete every entry, which costs only time")
    add("--cache-dir", type=Path, metavar="DIR", help="in place of the user's cache folder")

    add = command("train-landmarks", "train the landmark network, or adapt it to landmarked scans")
    add("folders", type=Path, nargs="*", metavar="FOLDER", help="scans with .bnd or .lm3 files")
    add("-o", "--out", type=Path, required=True, metavar="WEIGHTS.npz")
    add("--steps", type=_whole(1), default=3000)
    add("--seed", type=_whole(0), default=0)
    return parser

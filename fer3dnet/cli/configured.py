"""The commands whose settings Hydra composes from conf/ and the command line."""

import argparse
import logging
import math
import os
import secrets
import shlex
import textwrap
from datetime import datetime
from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fer3dnet.cli.composer import Composer, check_not_hidden, composer
from fer3dnet.cli.job import Job
from fer3dnet.cli.overrides import in_quotes, quoted
from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError

GROUPS = {
    "data": "the labelled scans, whose people are split for training and testing",
    "cross": "a second set, which is only tested on",
    "split": "how the people are divided",
    "recipe": "the method; it chooses synthesis, render, model and the training",
    "size": "the budget: quick and medium suit a CPU, and full a GPU",
    "synthesis": "the mixer, which makes new faces from real ones",
    "render": "the encoder, which decides what the model sees of a face",
    "transforms": "what is done to the mixed faces",
    "model": "the network",
    "loss": "what training lowers",
    "optimizer": "how it does so",
    "scheduler": "how the learning rate changes",
    "trainer": "the devices, and the other arguments of Lightning's Trainer",
    "callbacks": "Lightning callbacks",
    "logger": "where curves and scores go; nothing leaves the machine unless you ask",
    "experiment": "a whole command, kept in a file",
    "ablation": "one row of the ablation table",
    "search": "with -m, a search for settings",
}

log = logging.getLogger(__name__)


def run_configured(command: str, purpose: str, typed: list[str]) -> None:
    """Run one job, or with -m a sweep of them."""
    parser = _parser(command, purpose)
    options = parser.parse_intermixed_args(typed)
    is_ablation = command == "ablate"
    task, is_sweep = "train" if is_ablation else command, is_ablation or options.multirun
    overrides = [quoted(word, is_sweep) for word in options.overrides]
    name = _folder_name(command, ["-m"] * options.multirun + overrides, is_sweep)
    overrides = _ablation(overrides, options) if is_ablation else overrides
    with composer(options.config_name or task, options.config_dir, overrides) as composing:
        if options.help:
            return print(f"{parser.format_help()}\n{_groups_help(composing)}")
        config = composing.compose(overrides, RunMode.MULTIRUN if is_sweep else RunMode.RUN)
        if options.config_dir:
            check_not_hidden(config, options.config_dir)
        is_sweep = is_sweep or config.hydra.mode == RunMode.MULTIRUN
        folder = _folder(config, is_sweep, f"runs/{name}")
        overrides += [f"run_dir={in_quotes(folder)}"]
        overrides += [f"hydra.sweep.dir={in_quotes(folder)}", "hydra.mode=MULTIRUN"] * is_sweep
        if options.cfg:
            return composing.hydra.show_cfg(
                composing.name, overrides, options.cfg, options.package, True
            )
        if options.info:
            return composing.hydra.show_info(options.info, composing.name, overrides)
        for group in () if is_sweep else ("search", "hydra/sweeper", "hydra/launcher"):
            if (choice := config.hydra.runtime.choices.get(group)) not in (None, "basic"):
                raise InputError(f"{group}={choice} has no effect: it is for a sweep; add -m")
        job = Job(task, tuple(overrides), _job_count(composing, config, overrides))
        try:
            if is_sweep:
                _sweep(composing, job, Path(folder), "ablation.md" if is_ablation else None)
            else:
                config.run_dir = folder
                composing.run(config, job)
        except KeyboardInterrupt:
            again = [word for word in typed if not word.startswith(("run_dir=", "hydra.run.dir="))]
            log.warning(
                "Stopped. To resume:\n  %s",
                shlex.join(["fer3dnet", command, *again, f"run_dir={folder}"]),
            )
            raise
    return None


def _parser(command: str, purpose: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"fer3dnet {command}", description=f"{purpose[0].upper()}{purpose[1:]}.", add_help=False
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="GROUP=CHOICE or NAME=VALUE")
    add("-h", "--help", action="store_true", help="show this page")
    add("-m", "--multirun", action="store_true", help="sweep over values separated by commas")
    add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the settings, and stop")
    add("-p", "--package", help="with --cfg, only this group")
    add("-cd", "--config-dir", type=Path, help="a folder of your own choices, laid out as conf/")
    add("-cn", "--config-name", help="a primary config of your own")
    add("-i", "--info", nargs="?", const="all", help="Hydra's own account of the composition")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always resolves.
    return parser


def _groups_help(composing: Composer) -> str:
    lines, groups = ["groups, each with its default first:"], composing.groups()
    for group in filter(groups.__contains__, GROUPS):
        choices = textwrap.fill(
            ", ".join(groups[group]), 96, initial_indent=" " * 16, subsequent_indent=" " * 16
        )
        lines += [f"  {group:<12}{GROUPS[group]}", choices]
    return "\n".join(
        [*lines, "", "--cfg job lists the settings, and docs/configuration.md explains them."]
    )


def _folder_name(command: str, arguments: list[str], is_sweep: bool) -> str:
    if is_sweep:  # It follows from the command, so that running that again skips what is done.
        return f"{'ablation' if command == 'ablate' else 'sweep'}-{digest(arguments)[:8]}"
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}-{secrets.token_hex(3)}"  # Runs may start together.


def _folder(config: DictConfig, is_sweep: bool, default: str) -> str:
    """Return the run's or the sweep's folder, which `run_dir` or Hydra's own setting may name."""
    key = "hydra.sweep.dir" if is_sweep else "hydra.run.dir"
    own, hydras = OmegaConf.select(config, "run_dir"), OmegaConf.select(config, key)
    hydras = None if hydras == "." else hydras
    if own and hydras and Path(str(own)).absolute() != Path(str(hydras)).absolute():
        raise InputError(f"run_dir and {key} name different folders; give only one of them")
    return os.path.expanduser(str(own or hydras or default))  # noqa: PTH111  # Keeps the spelling.


def _ablation(overrides: list[str], options: argparse.Namespace) -> list[str]:
    """Return the overrides of a sweep over the files of conf/ablation."""
    given = {override.partition("=")[0]: override for override in overrides}
    if fixed := sorted(given.keys() & {"recipe", "synthesis", "render", "model"}):
        raise InputError(f"each row of the ablation chooses its own {fixed[0]}; leave that out")
    if options.cfg:
        raise InputError("to see one row's settings, run train ablation=1_real --cfg job")
    return list(({"ablation": "ablation=glob(*)", "seed": "seed=0,1,2"} | given).values())


def _job_count(composing: Composer, config: DictConfig, overrides: list[str]) -> int:
    sweeper = config.hydra.sweeper
    if "n_trials" in sweeper:
        return sweeper.n_trials
    words = [f"{name}={values}" for name, values in (sweeper.get("params") or {}).items()]
    last = {each.key_or_group: each for each in composing.parsed([*words, *overrides])}
    swept = (each for each in last.values() if each.is_discrete_sweep())
    return math.prod(len(list(each.sweep_string_iterator())) for each in swept)


def _sweep(composing: Composer, job: Job, folder: Path, table: str | None) -> None:
    """Run a sweep, and tabulate its finished runs even if others failed."""

    def tabulate() -> None:
        if any(folder.glob("*/metrics.json")):
            from fer3dnet.workflows.compare import compare

            compare([folder], folder / table if table else None, "balanced_accuracy")

    try:
        composing.hydra.multirun(composing.name, job, list(job.fixed))
    except Exception:
        tabulate()
        raise
    tabulate()

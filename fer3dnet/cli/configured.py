"""The commands whose settings Hydra composes from conf/ and the command line."""

import logging
import math
import os
import re
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fer3dnet.cli.overrides import CONFIGS, explained, quoted, value_of
from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError, describe
from fer3dnet.core.progress import show_progress
from fer3dnet.core.settings import Settings

Checked = TypeVar("Checked", bound=Settings)

_SWEEP_FLAGS, _SHOW_FLAGS = {"-m", "--multirun"}, {"-c", "--cfg"}
_OVERRIDE = re.compile(r"[^-=][^=]*=|~")
# The overrides that make a method another than its label says.
_OF_METHOD = re.compile(
    r"\+*(synthesis|render|model|baseline|landmark_weights|training(?!\.workers)|trainer\.max)"
)

log = logging.getLogger(__name__)


def run_configured(command: str, typed: list[str]) -> None:
    """Run one job, or with -m a sweep of them."""
    is_sweep = command == "ablate" or bool(_SWEEP_FLAGS & set(typed))
    arguments = [quoted(word, is_sweep) for word in typed]
    if not any(word.startswith("run_dir=") for word in typed):
        new_folder = f"run_dir=runs/{_folder_name(command, arguments, is_sweep)}"
        typed, arguments = [*typed, new_folder], [*arguments, new_folder]
    try:
        if command == "ablate":
            _sweep("train", _ablation(arguments), "ablation.md")
        elif is_sweep:
            _sweep(command, arguments)
        else:
            _run_hydra(command, arguments)
    except KeyboardInterrupt:
        log.warning("Stopped. To resume:\n  %s", shlex.join(["fer3dnet", command, *typed]))
        raise


def _folder_name(command: str, arguments: list[str], is_sweep: bool) -> str:
    if is_sweep:  # It follows from the command, so that running that again skips what is done.
        return f"{'ablation' if command == 'ablate' else 'sweep'}-{digest(arguments)[:8]}"
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}-{os.getpid()}"


def _ablation(arguments: list[str]) -> list[str]:
    """Return the arguments of a sweep over the files of conf/ablation."""
    given = {argument.partition("=")[0]: argument for argument in arguments}
    if fixed := sorted(given.keys() & {"recipe", "synthesis", "render", "model"}):
        raise InputError(f"each row of the ablation chooses its own {fixed[0]}; leave that out")
    if given.keys() & _SHOW_FLAGS:
        raise InputError("to see one row's settings, run train ablation=1_real --cfg job")
    return ["-m", *({"ablation": "ablation=glob(*)", "seed": "seed=0,1,2"} | given).values()]


def _sweep(command: str, arguments: list[str], table: str | None = None) -> None:
    """Run a sweep, and tabulate its finished runs even if others failed."""
    try:
        _run_hydra(command, arguments)
    except Exception:
        _tabulate(arguments, table)
        raise
    _tabulate(arguments, table)


def _tabulate(arguments: list[str], table: str | None) -> None:
    folder = Path(value_of([word for word in arguments if word.startswith("run_dir=")][-1]))
    if any((folder := folder.expanduser()).glob("*/metrics.json")):
        from fer3dnet.workflows.compare import compare

        compare([folder], folder / table if table else None, "balanced_accuracy")


def _run_hydra(command: str, arguments: list[str]) -> None:
    if _SHOW_FLAGS & set(arguments):
        arguments = [*arguments, "--resolve"]
    # Hydra's parser wants all the overrides side by side.
    flags_first = sorted(arguments, key=lambda word: bool(_OVERRIDE.match(word)))
    job = _Job(command, tuple(arguments), tuple(sys.argv))
    entry = hydra.main(f"pkg://{CONFIGS}", command, version_base="1.3")(job.run)
    try:
        with (
            patch("sys.argv", [f"fer3dnet {command}", *flags_first]),
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        ):
            entry()
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(explained(error, command)) from None


@dataclass(frozen=True)
class _Job:
    """One composed configuration's work. Launchers may send it to another process."""

    command: str
    arguments: tuple[str, ...]
    command_line: tuple[str, ...]

    def run(self, config: DictConfig) -> float | None:
        show_progress()
        in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
        if in_sweep:
            log.info(
                "\nJob %d of %d: %s", HydraConfig.get().job.num + 1, self._jobs(), self._name()
            )
        try:
            if missing := sorted(OmegaConf.missing_keys(config)):
                raise InputError(f"give {' and '.join(f'{key}=...' for key in missing)}")
            values: Any = OmegaConf.to_container(config, resolve=True)
            values.pop("size", None)  # A table, from which the other groups have taken theirs.
            given = HydraConfig.get().overrides.task
            if "label" in values and not any(word.startswith("label=") for word in given):
                values["overrides"] = list(filter(_OF_METHOD.match, given))
            if in_sweep:
                values["run_dir"] = Path(values["run_dir"], self._name())
            # Lightning starts its other ranks by running the whole command line again.
            with patch("sys.argv", list(self.command_line)), _device_limit(values):
                return self._dispatch(values, in_sweep)
        except Exception as error:
            if in_sweep:  # Hydra goes on to the next job, and shows no error until the last ends.
                log.error("Job %s failed: %s", self._name(), describe(error))
            elif isinstance(error, InputError | OSError):
                sys.exit(f"error: {describe(error)}")  # Hydra would add every override.
            raise

    def _jobs(self) -> int:
        """Count a sweep's jobs."""
        sweeper = HydraConfig.get().sweeper
        if "n_trials" in sweeper:
            return sweeper.n_trials
        words = [f"{name}={values}" for name, values in (sweeper.get("params") or {}).items()]
        words += filter(_OVERRIDE.match, self.arguments)
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        last = {override.key_or_group: override for override in parser.parse_overrides(words)}
        swept = (override for override in last.values() if override.is_discrete_sweep())
        return math.prod(len(list(override.sweep_string_iterator())) for override in swept)

    def _name(self) -> str:
        """Name a sweep's job after the settings that the sweep gave it."""
        swept = [item for item in HydraConfig.get().overrides.task if item not in self.arguments]
        name = re.sub(r"[^\w.+-]+", "-", "_".join(item.lstrip("+") for item in swept)) or "job"
        return name if len(name) < 100 else f"{name[:90]}-{digest(swept)[:8]}"

    def _dispatch(self, values: dict[str, Any], in_sweep: bool) -> float | None:
        from fer3dnet.workflows import settings

        match self.command:
            case "train":
                checked = _checked(settings.TrainSettings, values)
                from fer3dnet.workflows.train import train

                return train(checked, in_sweep)
            case "baseline":
                options = _checked(settings.BaselineSettings, values)
                from fer3dnet.workflows.baseline import baseline

                return baseline(options)
            case "prepare":
                from fer3dnet.workflows.prepare import prepare

                prepare(_checked(settings.TrainSettings, values))
            case "evaluate":
                from fer3dnet.workflows.evaluate import evaluate

                evaluate(_checked(settings.EvaluateSettings, values))
            case "synthesize":
                from fer3dnet.workflows.synthesize import synthesize

                synthesize(_checked(settings.SynthesizeSettings, values))
        return None


def _device_limit(values: dict[str, Any]) -> AbstractContextManager[None]:
    """Keep all of a `trainer=cpu` job off the GPU, even in a command that trains nothing."""
    if values.get("trainer", {}).get("accelerator") != "cpu":
        return nullcontext()
    from fer3dnet.core.hardware import CPU, using

    return using(CPU)


def _checked(kind: type[Checked], values: dict[str, Any]) -> Checked:
    try:
        return kind(**values)
    except ValidationError as error:
        raise InputError("; ".join(_problem(each, values) for each in error.errors())) from None


def _problem(problem: ErrorDetails, values: dict[str, Any]) -> str:
    place, cause = list(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
    if len(place) > 2 and place[1] == values[place[0]].get("kind"):
        del place[1]  # pydantic names the kind that it chose.
    if isinstance(problem["input"], dict):
        return f"{'.'.join(place)}: {cause}" if place else cause
    cause = cause.replace("Extra inputs are not permitted", "there is no such setting")
    return f"{'.'.join(place)}={problem['input']}: {cause}"

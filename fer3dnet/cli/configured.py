"""The commands whose settings Hydra composes from conf/ and the command line."""

import difflib
import logging
import os
import re
import sys
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.core.progress import show_progress
from fer3dnet.core.settings import Settings, flattened

Checked = TypeVar("Checked", bound=Settings)

CONFIGS = "fer3dnet.conf"
_PATHS = ("root", "path", "run_dir", "cache_dir", "checkpoint", "landmark_weights", "network")
# The overrides that make a method another than its label says.
_OF_METHOD = re.compile(
    r"\+*(synthesis|render|model|baseline|landmark_weights|training(?!\.workers)|trainer\.max)"
)

log = logging.getLogger(__name__)


def run_configured(command: str, arguments: list[str]) -> None:
    """Run one job, or with -m a sweep of them."""
    arguments = list(map(_quoted, arguments))
    if command == "ablate":
        return _ablate(arguments)
    is_sweep = bool({"-m", "--multirun"} & set(arguments))
    if not any(argument.startswith("run_dir=") for argument in arguments):
        # A sweep's folder follows from its command, so that running it again skips what is done.
        now = f"{datetime.now():%Y-%m-%d_%H-%M-%S}-{os.getpid()}"
        arguments.append(f"run_dir=runs/{f'sweep-{digest(arguments)[:8]}' if is_sweep else now}")
    if {"-c", "--cfg"} & set(arguments):
        arguments.append("--resolve")
    # Hydra's parser wants all the overrides side by side.
    flags_first = sorted(arguments, key=lambda word: bool(re.match(r"[^-=][^=]*=|~", word)))
    job = _Job(command, tuple(arguments), tuple(sys.argv))
    entry = hydra.main(f"pkg://{CONFIGS}", command, version_base="1.3")(job.run)
    try:
        with (
            patch("sys.argv", [f"fer3dnet {command}", *flags_first]),
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        ):
            entry()
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_explained(error, command)) from None
    return None


def _ablate(arguments: list[str]) -> None:
    """Sweep over the files of conf/ablation, and tabulate the runs even if some failed."""
    given = {argument.partition("=")[0]: argument for argument in arguments}
    if fixed := sorted(given.keys() & {"recipe", "synthesis", "render", "model"}):
        raise InputError(f"each row of the ablation chooses its own {fixed[0]}; leave that out")
    if given.keys() & {"-c", "--cfg"}:
        raise InputError("to see one row's settings, run train ablation=1_real --cfg job")
    usual = ["ablation=glob(*)", "seed=0,1,2", f"run_dir=runs/ablation-{digest(arguments)[:8]}"]
    given = {word.partition("=")[0]: word for word in usual} | given
    folder = Path(str(OverridesParser.create().parse_override(given["run_dir"]).value()))
    try:
        run_configured("train", ["-m", *given.values()])
    finally:
        if any(folder.glob("*/metrics.json")):
            from fer3dnet.workflows.compare import compare

            compare([folder], folder / "ablation.md", "balanced_accuracy")


@dataclass(frozen=True)
class _Job:
    """One composed configuration's work. Launchers may send it to another process."""

    command: str
    arguments: tuple[str, ...]
    command_line: tuple[str, ...]

    def run(self, config: DictConfig) -> float | None:
        show_progress()
        in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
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
            with patch("sys.argv", list(self.command_line)):
                return self._dispatch(values, in_sweep)
        except Exception as error:
            if in_sweep:  # Hydra goes on to the next job, and shows no error until the last ends.
                log.error("Job %s failed: %s", self._name(), error)
            elif isinstance(error, InputError):  # Hydra would add every override to the message.
                sys.exit(f"error: {error}")
            raise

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


def _quoted(argument: str) -> str:
    """Make a path or pattern text to Hydra, whose grammar has no accents or brackets unquoted."""
    key, _, value = argument.partition("=")
    name = key.rpartition(".")[2]
    is_swept_path = name in _PATHS and "," in value and not Path(value).exists()
    is_text = name in (*_PATHS, "subject_pattern") and value not in ("", "null")
    if not is_text or is_swept_path or value[0] in "'\"":
        return argument
    escaped = re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + "\\'" * len(match[2]), value)
    return f"{key}='{escaped}'"


def _explained(error: Exception, command: str) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return f"there is no {group}={choice}; choose from {', '.join(error.options)}"
    if not (unknown := re.match(r"Could not override '([^']+)'", str(error))):
        return str(error).partition("\nSee https")[0]
    key = unknown[1]
    with hydra.initialize_config_module(CONFIGS, version_base="1.3"):
        config = hydra.compose(command, return_hydra_config=True)
    defaults: Any = OmegaConf.to_container(config)
    groups = [name for name in defaults.pop("hydra")["runtime"]["choices"] if "/" not in name]
    known = [*groups, *(name for name in flattened(defaults) if not name.startswith("size."))]
    group, _, name = key.partition(".")
    choices = (files(CONFIGS) / group.replace("cross", "data")).iterdir() if group in groups else ()
    if any(re.search(rf"^{re.escape(name)}:", file.read_text("utf-8"), re.M) for file in choices):
        other = f"{group}=NAME" + " or recipe=NAME" * (group in ("synthesis", "render", "model"))
        return f"{key} does not apply to the chosen {group}; choose another with {other}"
    message = f"there is no setting {key}"
    if close := difflib.get_close_matches(key, known, 1, 0.8):
        return f"{message}; did you mean {close[0]}?"
    return message + (f"; to pass it to Lightning, write +{key}" if group == "trainer" else "")

"""Hydra, for one command, with errors in the command line's own terms."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

# `hydra.main` is this object behind a parser of `sys.argv`, which exits on every error.
from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobStatus, run_job
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import HydraContext, RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fer3dnet.core.errors import InputError
from fer3dnet.core.settings import flattened

CONFIGS = "pkg://fer3dnet.conf"


class Composer:
    """Composes a primary config, from the package's conf/ and then the user's folder."""

    def __init__(self, hydra: Hydra, name: str) -> None:
        self.hydra, self.name, self.loader = hydra, name, hydra.config_loader

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """Return the whole config, with its `hydra` node."""
        return self.loader.load_configuration(self.name, list(overrides), mode)

    def run(self, config: DictConfig, task: Callable[[DictConfig], object]) -> None:
        """Run one job as `Hydra.run` does, which would compose again and list every override."""
        config.hydra.mode, callbacks = RunMode.RUN, Callbacks(config)
        callbacks.on_run_start(config, config_name=self.name)
        done = run_job(task, config, "hydra.run.dir", None, HydraContext(self.loader, callbacks))
        callbacks.on_run_end(config, config_name=self.name, job_return=done)
        if done.status == JobStatus.FAILED:
            raise done._return_value

    def parsed(self, overrides: Sequence[str]) -> list[Override]:
        """Parse overrides."""
        return OverridesParser.create(self.loader).parse_overrides(list(overrides))

    def groups(self) -> dict[str, list[str]]:
        """Return the choices of each of the command's groups, the default first."""
        chosen = self.compose([]).hydra.runtime.choices
        return {
            group: sorted(self.loader.get_group_options(group), key=lambda name: name != default)
            for group, default in chosen.items()
            if "/" not in group
        }

    def unknown_setting(self, overrides: Sequence[str]) -> str | None:
        """Say what is wrong with the first override that names nothing, if there is one."""
        groups, folders = self.groups(), self.loader.list_groups("")
        parsed = self.parsed(overrides)
        choices = [
            each.input_line or ""
            for each in parsed
            if (each.is_add() or each.is_force_add() or each.key_or_group in groups)
            and not each.is_sweep_override()
        ]
        known = self._names(choices)
        for key in (each.key_or_group for each in parsed if each.input_line not in choices):
            if (
                key in groups
                or key.startswith("hydra")
                or any(f"{n}.".startswith(f"{key}.") for n in known)
            ):
                continue
            group = key.partition(".")[0]
            if any(key in self._names([f"{group}={choice}"]) for choice in groups.get(group, [])):
                other = " or recipe=NAME" * (group in ("synthesis", "render", "model"))
                cause = f"{key} does not apply to the chosen {group}"
                return f"{cause}; choose another with {group}=NAME{other}"
            listed = [*groups, *(name for name in known if not name.startswith("size."))]
            if close := difflib.get_close_matches(key, listed, 1, 0.8):
                return f"there is no setting {key}; did you mean {close[0]}?"
            is_passed_on = group in folders and group != key and group not in ("size", "split")
            return f"there is no setting {key}" + f"; to pass it on, write +{key}" * is_passed_on
        return None

    def _names(self, overrides: Sequence[str]) -> list[str]:
        values: Any = OmegaConf.to_container(self.compose(overrides))
        return [name for name in flattened(values) if not name.startswith("hydra.")]


def check_not_hidden(config: DictConfig, config_dir: Path) -> None:
    """Refuse a user's choice that has the name of one of ours, as Hydra would take ours."""
    for group, choice in config.hydra.runtime.choices.items():
        name = f"{group}/{choice}.yaml"
        theirs, ours = config_dir / name, files("fer3dnet.conf") / name
        if theirs.is_file() and ours.is_file() and theirs.read_bytes() != ours.read_bytes():
            raise InputError(f"fer3dnet has a {group}={choice} of its own; rename yours", theirs)


@contextmanager
def composer(name: str, config_dir: Path | None, overrides: Sequence[str]) -> Iterator[Composer]:
    """Start Hydra, and turn its errors about the `overrides` into InputErrors."""
    search_path = create_config_search_path(CONFIGS)
    if config_dir:
        if not config_dir.is_dir():
            raise InputError("--config-dir must be a folder", config_dir)
        folder = f"file://{config_dir.absolute()}"
        search_path.prepend("command-line", folder, SearchPathQuery(provider="schema"))
    setbase("1.3")
    made = Composer(Hydra.create_main_hydra2("fer3dnet", search_path), name)
    try:
        yield made
    except OverrideParseException as error:
        raise InputError(
            f"{error.override} cannot be read. Write NAME=VALUE, and text with unusual "
            "characters as \"NAME='TEXT'\", or in a list as \"NAME=['TEXT','TEXT']\""
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException) and error.options:
            group, _, choice = str(error.missing_cfg_file).rpartition("/")
            cause = f"there is no {group}={choice}; choose from {', '.join(error.options)}"
            raise InputError(cause) from None
        try:
            unknown = made.unknown_setting(overrides)
        except (HydraException, OmegaConfBaseException):
            unknown = None
        raise InputError(unknown or str(error)) from None
    finally:
        GlobalHydra.instance().clear()

"""Overrides as people type them, and Hydra's complaints in words that they can act on."""

import difflib
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import MissingConfigException, OverrideParseException
from omegaconf import OmegaConf

from fer3dnet.core.settings import flattened

CONFIGS = "fer3dnet.conf"
_PATHS = ("root", "path", "run_dir", "cache_dir", "checkpoint", "landmark_weights", "network")
_TEXTS = (*_PATHS, "subject_pattern", "label", "project", "entity", "group")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


def quoted(argument: str, in_sweep: bool) -> str:
    """Make a path, pattern or name text to Hydra, whose grammar has no accents or brackets.

    In a sweep, commas outside brackets still separate values.
    """
    key, _, value = argument.partition("=")
    name = key.rpartition(".")[2]
    if name not in _TEXTS or value in ("", "null") or value[0] in "'\"":
        return argument
    is_whole = (
        not in_sweep or name == "subject_pattern" or (name in _PATHS and Path(value).exists())
    )
    if not is_whole and _is_sweep(argument):
        return argument
    texts = [value] if is_whole else map(str.strip, _COMMA_OUTSIDE_BRACKETS.split(value))
    return f"{key}={','.join(map(_in_quotes, texts))}"


def value_of(override: str) -> str:
    """Return the text that an override such as `run_dir='a b'` sets."""
    return str(OverridesParser.create().parse_overrides([override])[0].value())


def _is_sweep(argument: str) -> bool:
    try:
        return OverridesParser.create().parse_overrides([argument])[0].is_sweep_override()
    except OverrideParseException:
        return False


def _in_quotes(text: str) -> str:
    escaped = re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + "\\'" * len(match[2]), text)
    return f"'{escaped}'"


def explained(error: Exception, command: str) -> str:
    """Say what an error of Hydra's or OmegaConf's means for the command line."""
    if isinstance(error, OverrideParseException):
        return (
            f"{error.override} cannot be read. Write NAME=VALUE, and text with unusual "
            f"characters as \"NAME='TEXT'\" ({error.message.splitlines()[0]})"
        )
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

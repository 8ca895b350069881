"""Text on the command line, as Hydra's grammar needs it."""

import re
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

_PATHS = (
    "root",
    "path",
    "run_dir",
    "cache_dir",
    "checkpoint",
    "landmark_weights",
    "network",
    "init",
    "dir",
)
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
    return f"{key}={','.join(map(in_quotes, texts))}"


def _is_sweep(argument: str) -> bool:
    try:
        return OverridesParser.create().parse_overrides([argument])[0].is_sweep_override()
    except OverrideParseException:
        return False


def in_quotes(text: str) -> str:
    """Write any text as a value of an override."""
    escaped = re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + "\\'" * len(match[2]), text)
    return f"'{escaped}'"

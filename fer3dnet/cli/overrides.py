"""Text on the command line, as Hydra's grammar needs it."""

import re
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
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
_LIST_ITEM = re.compile(r"""('[^']*'|"[^"]*")|[^][,\s](?:[^][,]*[^][,\s])?""")


def quoted(argument: str, in_sweep: bool) -> str:
    """Make a path, pattern, name or list item text to Hydra, whose grammar has no accents.

    In a sweep, commas outside brackets still separate values.
    """
    key, _, value = argument.partition("=")
    name = key.rpartition(".")[2]
    if value.startswith("[") and name not in _TEXTS and not _parsed(argument):
        return f"{key}={_LIST_ITEM.sub(lambda item: item[1] or in_quotes(item[0]), value)}"
    if name not in _TEXTS or value in ("", "null") or value[0] in "'\"":
        return argument
    is_whole = (
        not in_sweep or name == "subject_pattern" or (name in _PATHS and Path(value).exists())
    )
    if not is_whole and (parsed := _parsed(argument)) and parsed.is_sweep_override():
        return argument
    texts = [value] if is_whole else map(str.strip, _COMMA_OUTSIDE_BRACKETS.split(value))
    return f"{key}={','.join(map(in_quotes, texts))}"


def _parsed(argument: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except OverrideParseException:
        return None


def in_quotes(text: str) -> str:
    """Write any text as a value of an override."""
    escaped = re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + "\\'" * len(match[2]), text)
    return f"'{escaped}'"

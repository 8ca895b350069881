"""Names for what is written of each scan."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from fer3dnet.scans.read import split_name


def distinct_names(files: Iterable[Path]) -> dict[Path, tuple[str, str]]:
    """Return each scan's stem, and a mark such as "-2" if an earlier one would have its name."""
    taken, names = set(), {}
    for file in files:
        stem = split_name(file)[0]
        marks = ("" if number == 1 else f"-{number}" for number in count(1))
        mark = next(mark for mark in marks if (stem + mark).casefold() not in taken)
        taken.add((stem + mark).casefold())
        names[file] = stem, mark
    return names

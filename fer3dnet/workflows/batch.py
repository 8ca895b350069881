"""Commands that write something of each scan."""

import logging
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

from fer3dnet.core.errors import InputError, attempt, raise_any
from fer3dnet.core.threads import thread_map
from fer3dnet.scans.read import split_name

log = logging.getLogger(__name__)


def write_each(write: Callable[[Path], None], files: Sequence[Path], what: str, out: Path) -> None:
    """Do every scan that can be done, then raise an InputError that lists the others."""
    results = thread_map(lambda file: attempt(write, file), files, f"Writing {what}")
    failures = [result for result in results if isinstance(result, InputError)]
    if len(failures) < len(files):
        log.info("Wrote %d of %d %s to %s", len(files) - len(failures), len(files), what, out)
    raise_any(failures, len(files))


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

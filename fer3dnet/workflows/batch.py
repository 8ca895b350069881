"""Commands that write something of each scan."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count
from pathlib import Path

from fer3dnet.core.errors import InputError, attempt, raise_any
from fer3dnet.core.files import check_output, place, write_bytes
from fer3dnet.core.threads import thread_map
from fer3dnet.scans.results import origin, origin_facts

log = logging.getLogger(__name__)


def write_each(
    command: str,
    make: Callable[[Path, dict[str, str]], list[bytes]],
    wanted: Mapping[Path, Path],
    suffixes: list[str],
    out: Path,
) -> None:
    """Do every scan that can be done, then raise an InputError that lists the others.

    Args:
        command: Whose earlier results may be replaced.
        make: Returns the content for each suffix, given a scan and its `origin_facts`.
        wanted: Each scan's file with the first suffix, which must hold those facts.
        suffixes: Of the files that each scan gets.
        out: The folder that they are all in.
    """
    results, inputs = _numbered(wanted), {*map(os.path.realpath, wanted)}

    def checked(scan: Path) -> list[Path]:
        files = [results[scan].with_suffix(suffix) for suffix in suffixes]
        for file in files:
            check_output(file, lambda each: is_result(each, command, scan, inputs), file.suffix)
        return files

    def write(scan: Path) -> None:
        contents = make(scan, origin_facts(command, scan, results[scan]))
        # Checked again, as commands that run side by side may share the folder.
        for file, content in zip(checked(scan), contents, strict=True):
            write_bytes(file, content)

    for scan in wanted:
        checked(scan)
    outcomes = thread_map(lambda scan: attempt(write, scan), list(wanted), "Writing")
    failures = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    if done := len(wanted) - len(failures):
        log.info("Wrote the results of %d of %d scans to %s", done, len(wanted), out)
    raise_any(failures, len(wanted))


def is_result(file: Path, command: str, scan: Path | None, inputs: Collection[str] = ()) -> bool:
    """Say whether a command wrote a file that is no input, and refuse one of another `scan`."""
    found = origin(file)
    if scan and found.scan and found.scan != place(scan):
        raise InputError(
            f"it is the result of {found.scan}, and would be replaced by that of {scan}; "
            "remove it or choose another -o",
            file,
        )
    return found.command == command and os.path.realpath(file) not in inputs


def _numbered(wanted: Mapping[Path, Path]) -> dict[Path, Path]:
    """Give scans that want the same file the next free numbers. Each keeps what it had before."""

    def stem(path: Path) -> str:
        return str(path.with_suffix("")).casefold()

    claims = Counter(map(stem, wanted.values()))
    earlier = {
        (folder, scan): path
        for folder, suffix in {(path.parent, path.suffix) for path in wanted.values()}
        for path in sorted(folder.glob(f"*{suffix}"))
        if stem(path) in claims or stem(path).rpartition("-")[0] in claims
        if (scan := origin(path).scan)
    }
    taken = {*map(stem, earlier.values()), *(name for name, n in claims.items() if n == 1)}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def free(first: Path) -> Path:
        path = first
        # A lone scan is never numbered, as a script would then read another's result for it.
        while claims[stem(first)] > 1 and stem(path) in taken:
            path = first.with_stem(f"{first.stem}-{next(numbers[stem(first)])}")
        taken.add(stem(path))
        return path

    return {
        scan: earlier.get((path.parent, place(scan))) or free(path) for scan, path in wanted.items()
    }

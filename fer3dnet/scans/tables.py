"""Rows of numbers in text files, however people separate them."""

import re
from array import array
from collections.abc import Iterator

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError

_SEPARATORS = re.compile(r"[\s,;|\"]+")
_DECIMAL_COMMAS = re.compile(r"\d,\d+\"?[\s;|]|\"-?\d+,\d+\"")


def lines_of(content: bytes) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that holds more than separators or a comment."""
    text = content.decode("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as UTF-8")
    for number, line in enumerate(text.splitlines(), 1):
        if line := line.partition("#")[0].strip().strip(',;"').strip():
            yield number, line


def numbers_in(line: str) -> list[float] | None:
    """Return the line's numbers, or None if it holds anything else."""
    try:
        return [float(word) for word in _SEPARATORS.split(line)]
    except ValueError:
        return None


def number_rows(content: bytes) -> Floats:
    """Read (n, columns) rows of three or more numbers, below any title, header or count."""
    values, width = array("d"), 0
    for number, line in lines_of(content):
        row = numbers_in(line) or []
        if not width and len(row) >= 3:
            width = len(row)
            if _DECIMAL_COMMAS.search(line):
                raise InputError(f"line {number} seems to have decimal commas; use points")
        if width:
            if len(row) != width:
                raise InputError(f"line {number} is not a row of {width} numbers: {line[:40]!r}")
            values.extend(row)
    if not width:
        raise InputError("it holds no rows of coordinates")
    return np.reshape(values, (-1, width))

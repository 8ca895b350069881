"""What the formats with a text header above a binary body have in common."""

import re

import numpy as np

from fer3dnet.core.arrays import Array
from fer3dnet.core.errors import InputError

MAX_HEADER_BYTES = 2**20


def header_lines(
    content: bytes, last: str, name: str, start: int = 0
) -> tuple[list[list[str]], int]:
    """Return each line's lower-case words, up to one that starts with `last`, and its end."""
    pattern = rb"[\r\n][ \t]*%b(?:(?:[ \t]|\xc2\xa0)[^\r\n]*)?(?:\r\n?|\n|\Z)" % last.encode()
    if not (end := re.compile(pattern, re.IGNORECASE).search(content, start, MAX_HEADER_BYTES)):
        raise InputError(f"it is cut short or is not {name}: its header has no {last} line")
    text = content[start : end.end()].decode("utf-8-sig", "replace").lower()
    return [words for line in re.split(r"[\r\n]", text) if (words := line.split())], end.end()


def header_count(word: str) -> int:
    """Read a count that a header states."""
    if not re.fullmatch(r"[0-9]{1,18}", word):
        raise InputError(f"its header has {word[:20]!r} where a count belongs")
    return int(word)


def binary_values(
    content: bytes | memoryview, start: int, count: int, kind: str | np.dtype[np.generic]
) -> Array:
    """View `count` values of a type, if the file is long enough to hold them."""
    if (size := start + count * np.dtype(kind).itemsize) > len(content):
        raise InputError(f"it is cut short: it has {len(content):,} of {size:,} bytes")
    return np.frombuffer(content, kind, count, start)

"""Long runs of numbers in text, which are nearly all of a scan file."""

import numpy as np

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.jit import inlined, kernel

HASH, SPACE, LINE_FEED, RETURN = b"# \n\r"
_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _LOWER_E, _UPPER_E = b"+,-.09eE"
_POWERS = np.r_[10.0 ** np.arange(309), np.inf]


def read_numbers(text: bytes, start: int = 0) -> tuple[Floats, int]:
    """Read the decimal numbers from `start` on, past white space, commas and # comments.

    Returns:
        The numbers, and the position of the first thing that is none of these.
    """
    characters, runs, room = np.frombuffer(text, np.uint8), [], 16
    while True:
        count, start = _fill(characters, start, run := np.empty(room))
        runs.append(run[:count])
        if count < room:
            return np.concatenate(runs), start
        room *= 8


@inlined
def byte_at(text: Array, at: int) -> int:
    """Return a byte, reading line feeds past the end."""
    return text[np.uint64(at)] if at < len(text) else LINE_FEED


@inlined
def line_end(text: Array, at: int) -> int:
    """Return the position of the next line end."""
    while byte_at(text, at) != LINE_FEED and byte_at(text, at) != RETURN:
        at += 1
    return at


@inlined
def number_at(text: Array, start: int) -> tuple[float, int]:
    """Return the decimal number at `start` and its end, which is `start` if there is none."""
    sign = byte_at(text, start)
    at = start + (sign == _MINUS or sign == _PLUS)
    value, digits, point = 0.0, 0, -1
    while True:
        byte = byte_at(text, at)
        if _ZERO <= byte <= _NINE:
            value, digits = value * 10 + (byte - _ZERO), digits + 1
        elif byte == _POINT and point < 0:
            point = digits
        else:
            break
        at += 1
    power = point - digits if point >= 0 else 0
    if byte == _LOWER_E or byte == _UPPER_E:
        exponent_sign, exponent = byte_at(text, at + 1), 0
        at += 1 + (exponent_sign == _MINUS or exponent_sign == _PLUS)
        while _ZERO <= byte_at(text, at) <= _NINE:
            exponent, at = min(exponent * 10 + (byte_at(text, at) - _ZERO), 999), at + 1
        power += -exponent if exponent_sign == _MINUS else exponent
    scale = _POWERS[min(abs(power), len(_POWERS) - 1)]
    value = value / scale if power < 0 else value * scale
    return (-value if sign == _MINUS else value), (at if digits else start)


@kernel
def _fill(text: Array, at: int, numbers: Floats) -> tuple[int, int]:
    count = 0
    while at < len(text) and count < len(numbers):
        byte = byte_at(text, at)
        if byte <= SPACE or byte == _COMMA:
            at += 1
        elif byte == HASH:
            at = line_end(text, at)
        else:
            numbers[count], end = number_at(text, at)
            if end == at:
                break
            count, at = count + 1, end
    return count, at

"""Long runs of numbers in text, which are nearly all of a scan file."""

import numpy as np

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.jit import kernel

_HASH, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _SPACE = b"#+,-.09 "
_LINE_ENDS, _EXPONENTS = tuple(b"\r\n"), tuple(b"eE")
_POWERS = 10.0 ** np.arange(309)


def read_numbers(text: bytes, start: int = 0) -> tuple[Floats, int]:
    """Read the decimal numbers from `start` on, past white space, commas and # comments.

    Returns:
        The numbers, and the position of the first thing that is none of these.
    """
    return _scan(np.frombuffer(text, np.uint8), start)


@kernel
def _digits(text: Array, at: int, value: float) -> tuple[int, float]:
    while at < len(text) and _ZERO <= text[at] <= _NINE:
        value = value * 10 + (text[at] - _ZERO)
        at += 1
    return at, value


@kernel
def _sign(text: Array, at: int) -> tuple[int, int]:
    if at < len(text) and (text[at] == _MINUS or text[at] == _PLUS):
        return at + 1, -1 if text[at] == _MINUS else 1
    return at, 1


@kernel
def _scan(text: Array, at: int) -> tuple[Floats, int]:
    numbers = np.empty(16)
    count = 0
    while at < len(text):
        if text[at] <= _SPACE or text[at] == _COMMA:
            at += 1
        elif text[at] == _HASH:
            while at < len(text) and text[at] not in _LINE_ENDS:
                at += 1
        else:
            first, sign = _sign(text, at)
            whole, value = _digits(text, first, 0.0)
            end, power = whole, 0
            if whole < len(text) and text[whole] == _POINT:
                end, value = _digits(text, whole + 1, value)
                power = whole + 1 - end
            if whole == first and power == 0:
                break
            if end < len(text) and text[end] in _EXPONENTS:
                end, exponent_sign = _sign(text, end + 1)
                end, exponent = _digits(text, end, 0.0)
                power += exponent_sign * int(min(exponent, 999))
            scale = _POWERS[abs(power)] if abs(power) < len(_POWERS) else np.inf
            if count == len(numbers):
                numbers = np.concatenate((numbers, numbers))
            numbers[count] = sign * (value / scale if power < 0 else value * scale)
            count, at = count + 1, end
    return numbers[:count], at

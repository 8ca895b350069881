"""Long runs of numbers in text, which are nearly all of a scan file."""

import codecs
import re

import numpy as np

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import inlined, kernel

HASH, SPACE, LINE_FEED, RETURN = b"# \n\r"
LOWER_CASE = 0x20  # The bit that makes a letter small.
# A word with one comma in it, as 1,5 or 1,200.5. Where commas part columns, words hold more.
COMMA_IN_NUMBER = rb'(?<![^\s;|"\[])[-+]?\d++,(?:\d{3}\.)?\d++(?:[eE][-+]?\d++)?(?=[\s;|"\]]|,\s|$)'

_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE = b"+,-.09"
_A, _E, _F, _I, _N, _OPEN, _CLOSE, _Z = b"aefin()z"
_POWERS = np.r_[10.0 ** np.arange(309), np.inf]
_TYPOGRAPHY = {"\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-"}
_LINE = re.compile(rb"[^\r\n]{0,1000}")


def plain_text(content: bytes) -> bytes:
    """Drop a byte order mark, and undo the spaces and signs that editors and web pages put in."""
    if content.isascii():
        return content
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is not UTF-8 text; save it as UTF-8")
    for fancy, plain in _TYPOGRAPHY.items():
        content = content.replace(fancy.encode(), plain.encode())
    return content.removeprefix(codecs.BOM_UTF8)


def read_numbers(text: bytes, start: int = 0) -> tuple[Floats, int]:
    """Read the decimal numbers from `start` on, past white space, commas and # comments.

    Returns:
        The numbers, and the position of the first thing that is none of these.
    """
    characters, runs, room = np.frombuffer(text, np.uint8), [], 16
    while True:
        count, start = _fill(characters, start, run := np.empty(room), True)
        runs.append(run[:count])
        if count < room:
            return np.concatenate(runs), start
        room *= 8


def read_exactly(text: bytes, start: int, count: int) -> tuple[Floats, int]:
    """Read `count` numbers that white space parts, and return them with their end."""
    numbers, end = _read_up_to(text, start, count)
    if len(numbers) < count and end >= len(text):
        raise InputError(f"it is cut short: it has {len(numbers):,} of {count:,} numbers")
    if len(numbers) < count:
        raise bad_line(text, end, "has something else where a number belongs")
    return numbers, end


def read_to_end(text: bytes, start: int = 0) -> Floats:
    """Read the rest of a text, which must be numbers that white space parts."""
    numbers, end = _read_up_to(text, start, len(text))
    if end < len(text):
        raise bad_line(text, end, "has something else where a number belongs")
    return numbers


def bad_line(text: bytes, at: int, fault: str) -> InputError:
    """Describe the fault of the line that holds position `at`, or else its decimal commas."""
    start = max(text.rfind(b"\n", 0, at), text.rfind(b"\r", 0, at), at - 200) + 1
    number = max(text.count(b"\n", 0, at), text.count(b"\r", 0, at)) + 1
    if re.search(COMMA_IN_NUMBER, line := line_from(text, start)):
        fault = "seems to have decimal commas, or commas in thousands; write 1200.5"
    return InputError(f"line {number} {fault}: {line.strip()[:60].decode(errors='replace')!r}")


def line_from(text: bytes, start: int) -> bytes:
    """Return the rest of a line, or as much as anyone would read of it."""
    return next(_LINE.finditer(text, start))[0]


def _read_up_to(text: bytes, start: int, count: int) -> tuple[Floats, int]:
    # Pages that are never written take no memory.
    numbers = np.empty(min(count, (len(text) - start) // 2 + 2))
    found, end = _fill(np.frombuffer(text, np.uint8), start, numbers, False)
    return numbers[:found], end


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
    """Return the decimal number at `start` and its end, which is `start` if there is none.

    The words for NaN and infinity all give NaN.
    """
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
    if not digits or (byte == HASH and point == digits):
        end = _undefined_end(text, at)
        if end > at or not digits:
            return np.nan, (end if end > at else start)
    power = point - digits if point >= 0 else 0
    if byte | LOWER_CASE == _E:
        exponent_sign, exponent = byte_at(text, at + 1), 0
        at += 1 + (exponent_sign == _MINUS or exponent_sign == _PLUS)
        while _ZERO <= byte_at(text, at) <= _NINE:
            exponent, at = min(exponent * 10 + (byte_at(text, at) - _ZERO), 999), at + 1
        power += -exponent if exponent_sign == _MINUS else exponent
    scale = _POWERS[min(abs(power), len(_POWERS) - 1)]
    value = value / scale if power < 0 else value * scale
    return (-value if sign == _MINUS else value), at


@inlined
def _undefined_end(text: Array, start: int) -> int:
    """Return the end of nan, nan(ind), NA, inf or infinity, or of the tail of 1.#IND or 1.#QNAN."""
    is_tail = byte_at(text, start) == HASH and byte_at(text, start - 1) == _POINT
    at = start + is_tail
    while True:
        byte = byte_at(text, at)
        if not (_A <= byte | LOWER_CASE <= _Z or byte == _ZERO or _OPEN <= byte <= _CLOSE):
            break
        at += 1
    if is_tail:
        return at if at - start > 3 else start
    first, second = byte_at(text, start) | LOWER_CASE, byte_at(text, start + 1) | LOWER_CASE
    third, length = byte_at(text, start + 2) | LOWER_CASE, at - start
    is_bare = length == 3 or byte_at(text, start + 3) == _OPEN
    is_nan = first == _N and second == _A and (length == 2 or (third == _N and is_bare))
    is_infinite = first == _I and second == _N and third == _F and (length == 3 or length == 8)
    return at if is_nan or is_infinite else start


@kernel
def _fill(text: Array, at: int, numbers: Floats, commas: bool) -> tuple[int, int]:
    count = 0
    while at < len(text) and count < len(numbers):
        byte = byte_at(text, at)
        if byte <= SPACE or (commas and byte == _COMMA):
            at += 1
        elif byte == HASH:
            at = line_end(text, at)
        else:
            numbers[count], end = number_at(text, at)
            after = byte_at(text, end)
            # Signs, points and commas are neighbours in ASCII, and none may follow a number.
            if end == at or (_PLUS <= after <= _NINE and not (commas and after == _COMMA)):
                break
            count, at = count + 1, end
    return count, at

"""Text as rows of cells, however people separate them."""

import re
from collections.abc import Sequence

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices, Mask
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel
from fer3dnet.scans.numbers import (
    COMMA_IN_NUMBER,
    HASH,
    LINE_FEED,
    RETURN,
    SPACE,
    bad_line,
    byte_at,
    line_end,
    line_from,
    number_at,
    plain_text,
)

_IS_GAP = np.isin(np.arange(256), [*range(SPACE + 1), *b',;|"'])


class Cells:
    """The words and numbers of each line that holds more than separators or a # comment.

    Attributes:
        text: The file's text.
        values: Each cell's number, in the order of the text, and NaN for a word.
        are_words: For each cell, whether it is no number.
        firsts: For each row, the index of its first cell.
        widths: For each row, its count of cells.
        positions: For each row, where its first cell starts in the text.
    """

    def __init__(self, content: bytes) -> None:
        self.text = plain_text(content)
        if b"\0" in self.text:
            raise InputError("it is not UTF-8 text; save it as UTF-8")
        found = _split(np.frombuffer(self.text, np.uint8))
        self.values, self.are_words, self.firsts, self.positions = found
        self.widths = np.diff(self.firsts, append=len(self.values))

    def line(self, row: int) -> bytes:
        """Return a row's text, without its comment."""
        return line_from(self.text, self.positions[row]).partition(b"#")[0]

    def span(self, row: int) -> slice:
        """Return the indices of a row's cells."""
        return slice(self.firsts[row], self.firsts[row] + self.widths[row])

    def columns(self, rows: Indices, columns: Sequence[int]) -> Floats:
        """Return the (rows, columns) numbers of rows that are known to be wide enough."""
        self.refuse_decimal_commas(rows)
        cells = self.firsts[rows, None] + columns
        if (are_words := self.are_words[cells]).any():
            self.require(
                rows, np.all(~are_words, axis=1), "has something else where a number belongs"
            )
        return self.values[cells]

    def refuse_decimal_commas(self, rows: Indices) -> None:
        """Look at the first of some rows. In a later one, commas would make it wider."""
        if len(rows) and re.search(COMMA_IN_NUMBER, self.line(rows[0])):
            raise self.fault(rows[0], "has commas")

    def require(self, rows: Indices, are_sound: Mask, fault: str) -> None:
        """Refuse the first of the rows that is not sound."""
        if not are_sound.all():
            raise self.fault(rows[are_sound.argmin()], fault)

    def fault(self, row: int, fault: str) -> InputError:
        """Describe what is wrong with a row."""
        return bad_line(self.text, self.positions[row], fault)


@kernel
def _split(text: Array) -> tuple[Floats, Mask, Indices, Indices]:
    room = len(text) // 2 + 1  # Pages that are never written take no memory.
    values, are_words = np.empty(room), np.empty(room, np.bool_)
    firsts, positions = np.empty(room, np.int32), np.empty(room, np.int32)
    at = cells = rows = 0
    is_first = True
    while at < len(text):
        byte = byte_at(text, at)
        if _IS_GAP[byte]:
            is_first |= byte == LINE_FEED or byte == RETURN
            at += 1
        elif byte == HASH:
            at = line_end(text, at)
        else:
            if is_first:
                firsts[rows], positions[rows] = cells, at
                rows, is_first = rows + 1, False
            values[cells], end = number_at(text, at)
            at = end
            while not _IS_GAP[byte_at(text, at)] and byte_at(text, at) != HASH:
                at += 1
            if at > end:
                values[cells] = np.nan
            are_words[cells], cells = at > end, cells + 1
    return values[:cells], are_words[:cells], firsts[:rows], positions[:rows]

"""Files that appear whole or not at all."""

import csv
import io
import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.core.arrays import Array
from fer3dnet.core.errors import InputError

_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN", "__MACOSX")
_FORMULA_STARTS = tuple("=+-@\t\r")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch name for a file or folder, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        # A failed write names no file, and the scratch name would mean nothing to the user.
        if error.errno and str(error.filename or scratch).startswith(str(scratch)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically, with its line ends as they are."""
    write_bytes(path, text_bytes(text))


def write_json(path: Path, value: Any) -> None:
    """Write indented JSON atomically."""
    write_bytes(path, json_bytes(value))


def json_bytes(value: Any) -> bytes:
    """Return the content of an indented JSON file."""
    return text_bytes(json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def text_bytes(text: str) -> bytes:
    """Encode text as UTF-8, even if it has a file's name that is not."""
    return text.encode(errors="backslashreplace")


def npy_bytes(array: Array) -> bytes:
    """Return the content of an array's .npy file."""
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Write a table, such that spreadsheets run none of its text as a formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    csv.writer(text := io.StringIO()).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def csv_cell(cell: str) -> str:
    """Undo what `csv_text` did to a text."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write a table atomically."""
    write_text(path, csv_text(rows))


def place(path: Path) -> Path:
    """Spell a path one way. A link to a file is not followed, as an edit may change its target."""
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def check_output(path: Path | None, is_own: Callable[[Path], bool], *suffixes: str) -> None:
    """Refuse an output that would replace anything but an earlier result of the same command.

    A result is known by its content. That protects inputs under any name, the files that they
    refer to, and data that the command was never told of.
    """
    if not path:
        return
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"the output must be a file that ends in {' or '.join(suffixes)}", path)
    file = place(path)  # Writing makes the missing folder of new/../a.csv.
    if file.exists() and file.stat().st_size and not is_own(file):
        raise InputError(
            "it would be replaced, but is an input or is not from this command; "
            "remove it or choose another -o",
            path,
        )


def starts_with(pattern: bytes, path: Path) -> bool:
    """Say whether a file exists, and its first megabyte starts with a regular expression."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(2**20)))


def files_under(folder: Path) -> list[Path]:
    """List the files at any depth, in order, through links but without hidden or system ones."""
    found: list[Path] = []
    pending, seen = [folder], set()
    while pending:
        current = pending.pop()
        if (real := current.resolve()) not in seen:
            seen.add(real)
            for path in sorted(current.iterdir(), reverse=True):
                if not path.name.startswith(".") and path.name not in _SYSTEM_FOLDERS:
                    (pending if path.is_dir() else found).append(path)
    return sorted(found)

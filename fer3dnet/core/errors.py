"""The error that users can fix."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause.

    Attributes:
        cause: What is wrong.
        path: The file or folder at fault, if there is one.
    """

    def __init__(self, cause: str, path: Path | None = None) -> None:
        super().__init__(f"{path}: {cause}" if path else cause)
        self.cause, self.path = cause, path


class NoColourError(InputError):
    """An encoder takes colour, and no training scan has any."""


@contextmanager
def blaming(path: Path | None) -> Iterator[None]:
    """Name `path` in any input or system error that names no other file.

    A full disk stays an OSError, so that it ends a batch and is never held against a scan.
    """
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.path or path) from None
    except OSError as error:
        if error.errno in _NO_SPACE:
            error.filename = error.filename or (path and str(path))
            raise
        raise InputError(
            error.strerror or str(error), Path(error.filename) if error.filename else path
        ) from None


def describe(error: Exception) -> str:
    """Return an error's message, with the path first if the system names one."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def check_format(found: int, known: int, path: Path) -> None:
    """Refuse a file whose format version is later than this release's."""
    if found > known:
        raise InputError("it was written by a newer fer3dnet; upgrade to read it", path)


def attempt(function: Callable[[Item], Result], item: Item) -> Result | InputError:
    """Return the result, or else the error, so that one bad file does not end a batch."""
    try:
        return function(item)
    except InputError as error:
        return InputError(error.cause, error.path)  # Without the traceback and all that it holds.


def raise_any(failures: Sequence[InputError], total: int) -> None:
    """End a batch that has done all it could with one error that lists what it could not."""
    if failures and total == 1:
        raise failures[0]
    if failures:
        listed = "".join(f"\n  {failure}" for failure in failures)
        raise InputError(f"{len(failures)} of {total} scans could not be used:{listed}")

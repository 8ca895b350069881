"""Constants that take long to compute, kept with the compiled loops for the next process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numba
import numpy as np

from fer3dnet.core.files import atomic
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.home import cache_folder

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")

log = logging.getLogger(__name__)


def prebuilt(name: str, kind: type[Record], build: Callable[[], Record]) -> Record:
    """Return the dataclass of arrays that `build` returns, which depends only on the package.

    It is built again if its file is missing or damaged, or if the module of `kind`, or anything
    that it imports, has changed. If no folder is writable, every process builds it.
    """
    fingerprint = code_fingerprint(kind.__module__)
    for path in _paths(name):
        with suppress(Exception):  # Its type depends on where a file is damaged.
            arrays = _read(path)
            if arrays.pop("fingerprint") == fingerprint:
                return kind(**arrays)
    log.info("Building the %s, which later runs will not repeat", name.replace("-", " "))
    record = build()
    for path in _paths(name):
        with suppress(OSError):
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, fingerprint=fingerprint, **asdict(record))
            break
    return record


def _paths(name: str) -> Iterator[Path]:
    """Yield where to keep a record, in the order in which numba tries such places."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "fer3dnet", f"{name}.npz")
    else:
        yield Path(__file__).with_name("__pycache__") / f"{name}.npz"
        yield cache_folder("fer3dnet-prebuilt") / f"{name}.npz"


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))

"""How hot loops are compiled."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

from fer3dnet.core.cache import digest
from fer3dnet.core.home import private_folder

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# All of fast math that leaves NaN, our mark for a hole, intact.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}

log = logging.getLogger(__name__)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function once for each machine. It releases the GIL, so threads share the work."""
    # Numba names its cache after the function, and renews it only when that one's file changes.
    foreign = digest(Path(__file__).read_bytes(), *_compiled_in(function.__globals__))
    function.__qualname__ += f"_{foreign[:8]}"
    compiler, usual = numba.njit(cache=True, **_OPTIONS), numba.config.CACHE_DIR
    try:
        return compiler(function)
    except RuntimeError:  # Neither the package nor the user's cache can be written.
        numba.config.CACHE_DIR = str(private_folder() / "numba")
        return compiler(function)
    finally:
        numba.config.CACHE_DIR = usual


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a small helper into the kernels that call it."""
    compiler = numba.njit(forceinline=True, **_OPTIONS)
    return cast("Callable[Arguments, Result]", compiler(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Names each of our modules as its first kernel is compiled, lest a first run seem to hang."""

    def __init__(self) -> None:
        self.announced: set[str] = set()

    def on_start(self, compiling: event.Event) -> None:
        package, _, module = str(compiling.data["dispatcher"].py_func.__module__).partition(".")
        if package == "fer3dnet" and module not in self.announced:
            self.announced.add(module)
            log.info("Compiling %s, which later runs will not repeat", module)

    def on_end(self, compiled: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compiled_in(names: dict[str, Any]) -> Iterator[object]:
    """Yield what a module's kernels can take from other files: constants, and helpers' source."""
    for value in names.values():
        if is_jitted(value) and (others := value.py_func.__globals__) is not names:
            yield Path(others["__file__"]).read_bytes()
            yield from _compiled_in(others)
        elif _is_constant(value):
            yield value


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | np.number | np.ndarray)

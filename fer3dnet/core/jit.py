"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# All of fast math that leaves NaN, our mark for a hole, intact.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function once for each machine. It releases the GIL, so threads share the work."""
    return cast("Callable[Arguments, Result]", numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a small helper into the kernels that call it."""
    compiler = numba.njit(forceinline=True, **_OPTIONS)
    return cast("Callable[Arguments, Result]", compiler(function))

"""How hot loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# All of fast math that leaves NaN, our mark for a hole, intact.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function once for each machine. It releases the GIL, so threads share the work."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    return cast("Callable[Arguments, Result]", compiler(function))

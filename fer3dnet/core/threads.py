"""Work spread over threads."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from fer3dnet.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """Return `OMP_NUM_THREADS`, or else the number of cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or cores)


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> list[Result]:
    """Apply `function` on all cores, keeping the order. With a `label`, show progress."""
    workers = min(thread_count(), len(items))
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        results: Iterable[Result] = map(function, items)
        if workers > 1:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(function, items)
        return list(progress(label, len(items), results) if label else results)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Leave the cores to our own threads, and keep BLAS's sums the same on any number of them."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy's BLAS must be loaded to be found.

    return ThreadpoolController()

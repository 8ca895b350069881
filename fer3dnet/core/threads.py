"""Work spread over threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

from fer3dnet.core.limits import core_limit
from fer3dnet.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """Return `OMP_NUM_THREADS`, or else the number of cores that this process may use."""
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or core_limit())


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> list[Result]:
    """Apply `function` on all cores, keeping the order. With a `label`, show progress."""
    workers = min(thread_count(), len(items))
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        results: Iterable[Result] = map(function, items)
        if workers > 1:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(function, items)
        return list(progress(label, len(items), results) if label else results)


@cache
def _keep_freed_memory() -> None:
    """Let each item reuse the last one's memory, as fresh pages can take a fifth of the time.

    Glibc keeps twice as much freed memory as the largest block, of up to 32 MB, that was ever
    freed (see M_MMAP_THRESHOLD in mallopt(3)). This block is never written, so it costs nothing.
    """
    np.empty(31 * 2**20, np.uint8)


@contextmanager
def one_thread(user_api: str) -> Iterator[None]:
    """Limit the libraries of "blas" or "openmp" to the calling thread.

    Unlike threadpoolctl's own limit, this costs microseconds, and leaves alone what an outer
    block or another thread has limited already.
    """
    with ExitStack() as stack:
        for library in _libraries(user_api):
            if (count := library.num_threads or 1) > 1:
                library.set_num_threads(1)
                stack.callback(library.set_num_threads, count)
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Leave the cores to our own threads, and keep BLAS's sums the same on any number of them."""
    with one_thread("blas"):
        yield


@cache
def _libraries(user_api: str) -> list[LibController]:
    import scipy.linalg  # noqa: F401  # SciPy's BLAS must be loaded to be found.

    return ThreadpoolController().select(user_api=user_api).lib_controllers

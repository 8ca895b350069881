"""Trainings in processes of their own, one for each core or GPU."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch

from fer3dnet.core.errors import InputError
from fer3dnet.core.limits import memory_limit
from fer3dnet.core.progress import progress
from fer3dnet.core.signals import interrupt_on_sigterm
from fer3dnet.core.threads import thread_count

# Each job holds torch and its faces, which take up to this much at `size=medium`.
JOB_BYTES = 3 * 2**30


def job_count(device: torch.device, gpus: Sequence[int]) -> int:
    """Return how many trainings to run at once. A small network gains little from a second core."""
    most = thread_count() if device.type == "cpu" else len(gpus)
    return max(1, min(most, (memory_limit() or 2 * JOB_BYTES) // JOB_BYTES))


def side_by_side(
    work: Callable[[str, int], None],
    settings: str,
    numbers: Sequence[int],
    jobs: int,
    gpus: Sequence[int],
) -> None:
    """Call `work(settings, number)` for every number, and stop them all at the first error.

    The jobs take the `gpus` in turn, and each sees only its own, as device 0.
    """
    context = multiprocessing.get_context("spawn")  # Neither CUDA nor OpenMP survives a fork.
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [listed.split(",")[gpu] if listed else str(gpu) for gpu in gpus]
    slots, others = context.SimpleQueue(), set(multiprocessing.active_children())
    for job in range(jobs):
        slots.put(names[job % len(names)] if names else None)
    threads = max(1, thread_count() // jobs)
    with ProcessPoolExecutor(
        jobs, context, _start_job, (slots, threads, gc.get_threshold()[0])
    ) as pool:
        try:
            futures = [pool.submit(_stoppable, work, settings, number) for number in numbers]
            for future in progress("Trainings", len(futures), as_completed(futures)):
                future.result()
        except BrokenProcessPool:
            raise InputError(
                "a training was killed, perhaps for memory; try a lower jobs=N"
            ) from None
        except BaseException:
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()
            raise


def _start_job(slots: Any, threads: int, gc_threshold: int) -> None:
    gc.set_threshold(gc_threshold)
    if gpu := slots.get():
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    os.environ["OMP_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process passes Ctrl-C on, once.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _stoppable(work: Callable[[str, int], None], settings: str, number: int) -> None:
    """Let a run record that it was stopped, and then exit, or the pool would give it the next."""
    interrupt_on_sigterm()
    try:
        work(settings, number)
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

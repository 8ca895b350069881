"""Which device does the work, and what it runs fastest."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from fer3dnet.core.threads import thread_count

CPU = torch.device("cpu")
NO_GPU = "torch finds no NVIDIA GPU; if there is one, install its driver and torch's CUDA build"

_chosen: list[torch.device] = []

log = logging.getLogger(__name__)


def best_device(index: int = 0) -> torch.device:
    """Return the device that `using` chose, or else CUDA device `index` if it works, or the CPU."""
    return _chosen[-1] if _chosen else _working_device(index)


@contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Make every stage inside the block work on a CUDA device, or else on the CPU."""
    with ExitStack() as stack:
        if torch.get_num_threads() > thread_count():  # Torch knows nothing of a cgroup's quota.
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count())
        if device.type != "cuda":
            # Optimisers start CUDA if it seems to be there, even for tensors on the CPU.
            stack.callback(setattr, torch.cuda, "is_available", torch.cuda.is_available)
            torch.cuda.is_available = lambda: False
        _chosen.append(device if device.type == "cuda" else CPU)
        stack.callback(_chosen.pop)
        yield


@cache
def cuda_problem(index: int) -> str | None:
    """Say in one line why a CUDA device cannot be used and how to mend that, or None if it can.

    Only running a kernel tells: torch calls a GPU available that it has no driver or code for.
    """
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            if torch.cuda.is_available():
                torch.ones(1, device=torch.device("cuda", index)).item()
                return None
            if not caught:
                return NO_GPU
            cause = str(caught[0].message)
        except Exception as error:  # Its type depends on how far CUDA gets.
            cause = str(error)
    first_sentence = cause.strip().partition("\n")[0].partition(". ")[0]
    return (
        f"GPU {index} does not work with torch {torch.__version__} ({first_sentence}); unless it "
        "is only busy, update the NVIDIA driver or install a build of torch that supports it"
    )


@cache
def _working_device(index: int) -> torch.device:
    if not (problem := cuda_problem(index)):
        return torch.device("cuda", index)
    log.log(logging.INFO if problem == NO_GPU else logging.WARNING, "Using the CPU: %s", problem)
    return CPU


def gains_from_bf16(device: torch.device) -> bool:
    """Say whether the device has bfloat16 arithmetic. Emulated, it is slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

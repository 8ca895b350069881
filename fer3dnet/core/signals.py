"""Stopping on a scheduler's SIGTERM in the same orderly way as on Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    """The process was sent SIGTERM."""


def interrupt_on_sigterm() -> None:
    """Make SIGTERM raise `Terminated`. Only the main thread gets signals."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """End the process with the shell's status for Ctrl-C or SIGTERM, once the block has unwound."""
    earlier = signal.getsignal(signal.SIGTERM)
    interrupt_on_sigterm()
    try:
        yield
    except KeyboardInterrupt as stop:
        cause = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        raise SystemExit(128 + cause) from None
    finally:
        if signal.getsignal(signal.SIGTERM) is not earlier:
            signal.signal(signal.SIGTERM, earlier)


def _terminate(*_: object) -> NoReturn:
    raise Terminated

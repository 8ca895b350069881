"""Progress bars and messages."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(label: str, total: int, items: Iterable[Any] | None = None, **options: Any) -> Any:
    """Return a bar that appears if the work lasts, and that is sparing in log files."""
    return tqdm(
        items,
        desc=label,
        total=total,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        maxinterval=60,
        disable=not logging.getLogger("fer3dnet").isEnabledFor(logging.INFO),
        **options,
    )


def show_progress() -> None:
    """Send the package's messages and progress bars to standard error."""
    logger = logging.getLogger("fer3dnet")
    logger.handlers, logger.propagate = [_AboveBars()], False
    logger.setLevel(logging.INFO)


class _AboveBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), sys.stderr)

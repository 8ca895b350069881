"""`fer3dnet prepare`."""

import logging

from fer3dnet.workflows.experiment import Experiment
from fer3dnet.workflows.settings import TrainSettings

log = logging.getLogger(__name__)


def prepare(settings: TrainSettings) -> None:
    """Fill the cache, so that `train` with the same settings starts at once."""
    whole = Experiment(settings).data
    for data in map(whole.fold, range(len(whole.splits))):
        data.setup()
        parts = data.cases("val", "test", "cross")
        failed = len(data.failures) + sum(len(cases.failures) for cases in parts.values())
        ready = ", ".join(f"{len(cases):,} {part}" for part, cases in parts.items())
        log.info(
            "Ready in %s: %s; %d scans could not be used", data.sets.cache.folder, ready, failed
        )

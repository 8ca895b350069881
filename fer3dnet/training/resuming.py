"""Going on from a checkpoint as if training had never stopped."""

from collections.abc import Mapping, Sequence
from typing import Any

import pytorch_lightning as pl
from torch.optim.lr_scheduler import ReduceLROnPlateau


def start_at_next_epoch(trainer: pl.Trainer, checkpoint: dict[str, Any]) -> None:
    """Take the loop's counters from a checkpoint of an epoch's end, and finish that epoch.

    Left to restore them, Lightning ends the epoch again if `max_steps` is set: it counts twice, and
    its callbacks find no scores. Loader processes would by then have begun on the first epoch's
    faces, too. No hook turns that off, so the state is taken out of Lightning's hands.
    """
    epochs = checkpoint["loops"]["fit_loop"]["epoch_progress"]
    if epochs["total"]["processed"] < epochs["total"]["started"]:
        return
    for counts in epochs.values():  # Only `started` is right if an epoch was once counted twice.
        counts.update(dict.fromkeys(counts, counts["started"]))
    loop = trainer.fit_loop
    loop.load_state_dict(checkpoint.pop("loops")["fit_loop"])
    loop.on_iteration_done()
    loop.epoch_loop.restarting = False


def catch_up_plateau(trainer: pl.Trainer, history: Sequence[Mapping[str, Any]]) -> None:
    """Give a plateau schedule the saved epoch's loss, as Lightning does so only after saving."""
    for config in trainer.lr_scheduler_configs:
        plateau = config.scheduler
        if isinstance(plateau, ReduceLROnPlateau) and plateau.last_epoch < trainer.current_epoch:
            plateau.step(history[-1]["val/loss"])


def stopped_early(trainer: pl.Trainer) -> bool:
    """Say whether early stopping has fired. Lightning restores that, but would train on."""
    return any(each.stopping_reason.value for each in trainer.early_stopping_callbacks)

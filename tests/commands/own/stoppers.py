"""Callbacks that stop a run, which the tests of resuming copy to the working folder."""

import pytorch_lightning as pl

PLANNED = []  # The (hook, step) of each interruption that is still to come.


class CtrlC(pl.Callback):
    """Interrupts when a planned hook is first called at or after its step."""


def _interrupting(hook):
    def interrupt(_, trainer, *__):
        if PLANNED and PLANNED[0][0] == hook and trainer.global_step >= PLANNED[0][1]:
            PLANNED.pop(0)
            raise KeyboardInterrupt

    return interrupt


for name in ("train_batch_start", "validation_batch_start", "train_epoch_end", "fit_end"):
    setattr(CtrlC, f"on_{name}", _interrupting(name))


class Enough(pl.Callback):
    def on_train_batch_end(self, trainer, *_):
        trainer.should_stop |= trainer.global_step == 5

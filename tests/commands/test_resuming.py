"""An interrupted run ends as one that was not."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

import fer3dnet
from fer3dnet.datasets import BU3DFE
from fer3dnet.encoders import TemplateMaps
from fer3dnet.models import Compact
from fer3dnet.training.callbacks import Resumable
from tests.helpers import PROJECT, command, read_csv, read_json, refusal, same_weights

CTRL_C = "+trainer.callbacks=[{_target_:stoppers.CtrlC}]"
PLATEAU = [
    "scheduler=none",
    # Nothing counts as better after the first epoch, so the rate falls in every second one.
    "+scheduler={_target_:torch.optim.lr_scheduler.ReduceLROnPlateau,patience:1,factor:0.5,"
    "threshold:0.99}",
]
NEVER_BETTER = ["callbacks.early_stopping.min_delta=1"]
BY_LOSS = "{_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:val/loss,patience:2}"
TRAINING, VALIDATING = "train_batch_start", "validation_batch_start"
SAVING, SCORING = "train_epoch_end", "fit_end"


@pytest.fixture
def planned(own_module, monkeypatch):
    """The list of interruptions to come."""
    shutil.copy(PROJECT / "tests/commands/own/stoppers.py", ".")
    monkeypatch.syspath_prepend(Path.cwd())
    yield __import__("stoppers").PLANNED
    del sys.modules["stoppers"]


@pytest.fixture
def train(sets, planned, monkeypatch):
    """Runs in epochs of three batches, with some interruptions, and then perhaps to the end."""

    def run(settings, folder, interruptions=(), finish=True):
        few = ["data.only=[neutral,happy,surprise]", "training.epoch_steps=3", CTRL_C]
        line = ["train", *sets.robust, *few, *settings, f"run_dir={folder}"]
        for interruption in interruptions:
            planned.append(interruption)
            with pytest.raises(SystemExit, match="130"):
                command(*line)
        if finish:
            command(*line)
        return line

    monkeypatch.setattr("fer3dnet.reports.report.write_report", lambda *_, **__: None)  # Slow.
    return run


def stored(path):
    return torch.load(path, weights_only=True)


def as_of_0_4_0(path):
    checkpoint = stored(path)
    checkpoint["callbacks"].pop("RunCheckpoints", None)
    torch.save({k: v for k, v in checkpoint.items() if k not in ("stopped", "losses")}, path)


def assert_same_runs(one, other):
    for name in ("best.ckpt", "last.ckpt"):
        assert same_weights(Path(one, name), Path(other, name))
        first, second = stored(Path(one, name)), stored(Path(other, name))
        for key in ("global_step", "epoch", "history", "lr_schedulers"):
            assert first.get(key) == second.get(key)
    assert read_json(Path(one, "metrics.json")) == read_json(Path(other, "metrics.json"))


@pytest.mark.parametrize(
    ("settings", "steps", "interruptions"),
    [
        (
            ["trainer.max_steps=11", "training.keep=best", *PLATEAU],
            11,
            [(TRAINING, 1), (VALIDATING, 6), (SAVING, 9), (TRAINING, 10), (SCORING, 0)],
        ),
        (
            ["trainer.max_steps=-1", "trainer.max_epochs=5", *PLATEAU],
            15,
            [(TRAINING, 7), (VALIDATING, 15), (SCORING, 0)],
        ),
        (
            ["trainer.max_steps=99", "trainer.max_epochs=4", "training.workers=1"],
            12,
            [(TRAINING, 4), (TRAINING, 7)],
        ),
        (
            ["trainer.max_steps=7", "trainer.accumulate_grad_batches=2", "training.keep=best"]
            + ["+trainer.val_check_interval=2"],
            7,
            [(VALIDATING, 3), (TRAINING, 6)],
        ),
        (
            ["trainer.max_steps=99", "callbacks=[early_stopping,lr_monitor]", *NEVER_BETTER]
            + [*PLATEAU, "logger=csv"],
            12,
            [(TRAINING, 4), (VALIDATING, 12), (SCORING, 0)],
        ),
        (
            ["trainer.max_steps=99", "callbacks=early_stopping", *NEVER_BETTER]
            + ["training.keep=last", "+trainer.val_check_interval=2"],
            11,
            [(TRAINING, 7), (SCORING, 0)],
        ),
        (["trainer.max_steps=99", "+callbacks={_target_:stoppers.Enough}"], 5, [(SCORING, 0)]),
    ],
    ids=["steps", "epochs", "both", "accumulating", "callbacks", "stop inside", "own stop"],
)
def test_an_interrupted_run_ends_as_one_that_was_not(train, settings, steps, interruptions):
    train(settings, "whole")
    train(settings, "stopped", interruptions)
    assert read_json("stopped/metrics.json")["train"]["steps"] == steps
    assert_same_runs("whole", "stopped")
    if PLATEAU[0] in settings:
        (group,) = stored("stopped/last.ckpt")["optimizer_states"][0]["param_groups"]
        assert group["lr"] == 2e-3 / 2


def test_the_logged_steps_and_rates_go_on_without_a_gap(train):
    settings = ["trainer.max_steps=15", "trainer.log_every_n_steps=1", "callbacks=lr_monitor"]
    line = train([*settings, *PLATEAU, "logger=csv"], "out", [(TRAINING, 9)], finish=False)
    assert "no logger" in refusal(*line, "logger=none")
    command(*line)
    rows = [row for path in sorted(Path("out").rglob("metrics.csv")) for row in read_csv(path)]
    assert [int(row["step"]) for row in rows if row["train/loss"]] == list(range(15))
    rates = {int(row["step"]): float(row["lr-AdamW"]) for row in rows if row["lr-AdamW"]}
    assert rates == {0: 2e-3, 3: 2e-3, 6: 2e-3, 9: 1e-3, 12: 1e-3}


@pytest.mark.parametrize(
    ("settings", "monitor", "best"),
    [
        (["callbacks=early_stopping"], "val/balanced_accuracy", max),
        ([f"+callbacks={BY_LOSS}"], "val/loss", min),
        (["callbacks=early_stopping", "training.keep=last"], "step", max),
    ],
)
def test_early_stopping_keeps_its_best_weights_unless_told_otherwise(
    train, settings, monitor, best
):
    train([*settings, "trainer.max_steps=300", "training.learning_rate=0.02"], "out")
    history = stored("out/last.ckpt")["history"]
    assert history[-1]["step"] < 300
    assert stored("out/best.ckpt")["global_step"] == best(history, key=lambda e: e[monitor])["step"]


def test_a_run_of_0_4_0_with_early_stopping_goes_on_keeping_the_last(train):
    settings = ["trainer.max_steps=99", "callbacks=early_stopping", *NEVER_BETTER]
    line = train([*settings, "training.keep=last"], "out", [(SCORING, 0)], finish=False)
    line.remove("training.keep=last")
    assert "differs in training.keep" in refusal(*line)
    state = read_json("out/run.json")
    state["overrides"].remove("training.keep=last")
    Path("out/run.json").write_text(json.dumps(state))
    as_of_0_4_0("out/last.ckpt")
    command(*line)
    assert read_json("out/metrics.json")["train"]["steps"] == 12
    assert same_weights("out/best.ckpt", "out/last.ckpt")


def test_the_best_weights_of_a_run_of_0_4_0_stay_until_they_are_beaten(train):
    settings = ["trainer.max_steps=9", "training.keep=best", "training.learning_rate=1e-9"]
    line = train(settings, "out", [(TRAINING, 7)], finish=False)
    as_of_0_4_0("out/last.ckpt")
    command(*line)
    best = max(stored("out/last.ckpt")["history"], key=lambda e: e["val/balanced_accuracy"])
    assert stored("out/best.ckpt")["global_step"] == best["step"] < 9


def test_a_plain_trainer_resumes_to_the_same_weights(sets, planned):
    def fit(folder, checkpoint=None):
        torch.manual_seed(0)
        scans = BU3DFE(sets.studio, only=["neutral", "happy", "surprise"])
        encoder = TemplateMaps(size=32, vertices=1200)
        data = fer3dnet.FaceDataModule(scans, encoder=encoder, batch_size=6, epoch_steps=3)
        task = fer3dnet.ExpressionTask(Compact(data.input_shape, 3, width=0.0625, hidden=32))
        callbacks = [Resumable(0), sys.modules["stoppers"].CtrlC()]
        limits = {"max_steps": 99, "max_epochs": 3, "accelerator": "cpu", "logger": False}
        trainer = pl.Trainer(**limits, callbacks=callbacks, default_root_dir=folder)
        trainer.fit(task, data, ckpt_path=checkpoint)
        return trainer.checkpoint_callback.best_model_path

    whole = fit("whole")
    planned.append((TRAINING, 4))
    with pytest.raises(SystemExit):
        fit("stopped")
    assert same_weights(whole, fit("stopped", *Path("stopped").rglob("*.ckpt")))

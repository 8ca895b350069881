"""Callbacks, loggers and folders, as users of Lightning and Hydra expect them."""

import os
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fer3dnet import load_model
from tests.helpers import PROJECT, command, read_csv, read_json, refusal, same_weights

LIGHTNING = "pytorch_lightning"


def test_early_stopping_stops_and_the_csv_logger_draws_a_curve(sets):
    stopping = ["callbacks=[early_stopping,lr_monitor]", "callbacks.early_stopping.min_delta=1"]
    command("train", *sets.robust, *stopping, "trainer.max_steps=900", "logger=csv", "run_dir=out")
    metrics, rows = read_json("out/metrics.json"), read_csv("out/csv/version_0/metrics.csv")
    assert metrics["train"]["steps"] == 4 * 20  # The first epoch, and three of patience.

    def logged(name):
        return [float(row[name]) for row in rows if row[name]]

    assert len(logged("train/loss")) == len(logged("lr-AdamW")) == 8
    assert logged("train/loss")[-1] < logged("train/loss")[0]
    assert logged("test/accuracy") == [pytest.approx(metrics["test"]["accuracy"])]


def test_what_is_given_to_the_trainer_joins_the_groups_and_changes_no_weight(sets, robust_run):
    logger = f"{{_target_:{LIGHTNING}.loggers.CSVLogger,name:second}}"
    keeper = f"_target_:{LIGHTNING}.callbacks.ModelCheckpoint,filename:best,save_last:true"
    given = [f"+trainer.logger={logger}", f"+trainer.callbacks=[{{{keeper},monitor:val/loss}}]"]
    line = [*sets.robust, "trainer.max_steps=60", "logger=tensorboard", *given]
    command("train", *line, "run_dir=out")
    events = EventAccumulator("out/tensorboard/version_0").Reload()
    assert [event.step for event in events.Scalars("train/loss")] == list(range(9, 60, 10))
    assert "test/balanced_accuracy" in events.Tags()["scalars"]
    assert "val/loss" in read_csv("out/second/version_0/metrics.csv")[0]
    for name in ("best.ckpt", "last.ckpt"):
        assert same_weights(f"out/{name}", robust_run / name)
    losses = {e["step"]: e["val/loss"] for e in torch.load("out/last.ckpt")["history"]}
    assert torch.load("out/checkpoints/best.ckpt")["global_step"] == min(losses, key=losses.get)
    assert load_model("out/checkpoints/last.ckpt").predict(sets.mesh)[0].emotion


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("+trainer.logger=csv", "logger=csv names no part"),
        ("+trainer.callbacks=[early_stopping]", "belongs to no part"),
        ("callbacks=lr_monitor", "no logger"),
        ("hydra.run.dir=other", "run_dir and hydra.run.dir name different folders"),
    ],
)
def test_what_cannot_be_honoured_is_refused(sets, override, cause):
    assert cause in refusal("train", *sets.robust, override, "run_dir=out")


def test_hydras_folders_are_honoured(sets):
    line = ["train", *sets.robust, "data.only=[neutral,happy]"]
    command(*line, "hydra.run.dir=alone/${seed}")
    command(*line, "-m", "seed=choice(0)", "hydra.sweep.dir=swept")
    command(*line, "-m", "hydra.sweep.dir=numbered", "hydra.sweep.subdir=${hydra.job.num}")
    runs = sorted(path.parent.as_posix() for path in Path().rglob("metrics.json"))
    assert runs == ["alone/0", "numbered/0", "swept/seed-0"]
    assert sorted(os.listdir()) == ["alone", "numbered", "swept"]  # noqa: PTH208


def test_help_explains_every_group_and_lists_a_users_choices(capsys):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/tiny.yaml").write_text("_target_: mine.Tiny")
    command("train", "--help", "--config-dir", "conf")
    page = capsys.readouterr().out
    chosen = [
        p for p in PROJECT.glob("conf/*/*.yaml") if p.parent.name != "tuning"
    ]  # By the model.
    for path in [*chosen, Path("conf/model/tiny.yaml")]:
        _, found, rest = page.partition(f"\n  {path.parent.name} ")
        assert found
        assert path.stem in rest
    assert page.partition("the network\n")[2].split()[0] == "compact,"

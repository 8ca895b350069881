"""Many trainings in one command."""

import json
import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from fer3dnet import FaceDataModule
from fer3dnet.workflows import side_by_side
from fer3dnet.workflows import train as workflow
from tests.commands.gpus import pretend_gpus
from tests.helpers import FOLDS, command, read_csv, read_json, refusal, same_weights


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_folds_side_by_side_stop_resume_and_equal_those_in_turn(
    sets, folds, own_module, capsys, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", str(2 * torch.get_num_threads()))  # For equal sums.
    line = [*sets.tiny, *FOLDS, "jobs=2", "+trainer.callbacks={_target_:mine.CtrlC}", "run_dir=out"]
    with pytest.raises(SystemExit, match="130"):
        command("train", *line)
    assert "To resume:" in capsys.readouterr().err
    assert int(Path("pressed").read_text()) != os.getpid()
    assert multiprocessing.active_children() == []
    states = [read_json(path)["status"] for path in sorted(Path("out").rglob("run.json"))]
    assert states == ["finished", "finished", "interrupted", "interrupted"]
    done = Path("out/fold-000/best.ckpt").stat().st_ino

    command("train", *line)
    assert "All 3 trainings together" in capsys.readouterr().out
    assert Path("out/fold-000/best.ckpt").stat().st_ino == done
    for name in ("fold-000/best.ckpt", "fold-001/last.ckpt", "fold-002/last.ckpt"):
        assert same_weights(Path("out", name), folds / name)
    assert read_csv("out/predictions.csv") == read_csv(folds / "predictions.csv")
    assert read_json("out/metrics.json") == read_json(folds / "metrics.json")


def test_a_fold_has_a_report_of_its_own_only_if_asked(sets, folds):
    assert [path.parent for path in folds.rglob("report.html")] == [folds]
    few = ["split.folds=2", "split.subjects=8", "data.only=[neutral,happy]", "fold_reports=true"]
    command("train", *sets.robust, "split=kfold", *few, "run_dir=out")
    assert len(list(Path("out").rglob("report.html"))) == 3


def delete(*patterns):
    for path in [path for pattern in patterns for path in Path("out").glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_folds_of_other_settings_are_never_pooled(sets, folds):
    line = ["train", *sets.tiny, *FOLDS, "jobs=2", "run_dir=out"]
    shutil.copytree(folds, "out")
    delete("metrics.json", "predictions.csv", "report.html", "splits.json", "*/*.ckpt")
    assert "training.learning_rate; choose" in refusal(*line, "training.learning_rate=0.1")

    state = read_json(path := Path("out/fold-001/run.json"))  # As if copied from another run.
    state["identity"]["seed"] = 1
    path.write_text(json.dumps(state))
    assert "fold-001: it already holds a run that differs in seed" in refusal(*line)

    delete("fold-001", "fold-002/metrics.json")
    command(*line, "jobs=1")
    assert read_csv("out/predictions.csv") == read_csv(folds / "predictions.csv")


def test_what_is_left_of_other_settings_results_is_not_kept_beside_new_ones(sets, run):
    shutil.copytree(run, "out")
    delete("metrics.json", "*.ckpt")
    assert "holds a run that differs" in refusal("train", *sets.tiny, "run_dir=out")


class Started(Exception):  # noqa: N818
    pass


@pytest.fixture
def started(sets, monkeypatch):
    """Returns the GPU of each job that a command would start, or the device of its first fold."""

    def pool(jobs, context, initializer, arguments):
        raise Started([arguments[0].get() for _ in range(jobs)])

    def in_turn(experiment, data, settings, trainer, report):
        raise Started(str(trainer.strategy.root_device))

    def start(*overrides):
        line = [word for word in [*sets.tiny, *FOLDS] if word != "jobs=1"]
        with pytest.raises(Started) as stopped:
            command("train", *line, "trainer.precision=32-true", *overrides)
        return stopped.value.args[0]

    monkeypatch.setattr(side_by_side, "ProcessPoolExecutor", pool)
    monkeypatch.setattr(workflow, "_train_once", in_turn)
    monkeypatch.setattr(FaceDataModule, "prepare_scans", lambda _: None)
    monkeypatch.setattr(os, "sysconf", lambda _: 2**20, raising=False)  # A terabyte of memory.
    return start


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], ["4", "5", "6"]),
        (["trainer.devices=[1]"], "cuda:1"),
        (["trainer.devices=[1]", "jobs=2"], ["5", "5"]),
        (["trainer.devices=[3,0]"], ["7", "4"]),
        (["trainer.devices=[3,0]", "jobs=1"], "cuda:3"),
        (["trainer.devices=1"], "cuda:0"),
    ],
)
def test_folds_take_the_gpus_that_are_named(started, monkeypatch, overrides, expected):
    pretend_gpus(monkeypatch, 4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    assert started("trainer.accelerator=gpu", *overrides) == expected


@pytest.mark.parametrize(
    "limit",
    [
        {"SLURM_MEM_PER_NODE": "7000"},
        {"SLURM_MEM_PER_CPU": "800", "SLURM_CPUS_ON_NODE": "8"},
        {"SLURM_CPUS_PER_TASK": "2"},
    ],
)
def test_folds_fit_into_a_slurm_job(started, monkeypatch, limit):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name, value in limit.items():
        monkeypatch.setenv(name, value)
    assert len(started()) == 2

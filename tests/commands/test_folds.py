"""Many trainings in one command."""

import multiprocessing
import os
import sys
from pathlib import Path

import pytest
import torch

from tests.helpers import FOLDS, command, read_csv, read_json, same_weights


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

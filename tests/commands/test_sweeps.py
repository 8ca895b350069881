import shlex
import sys
import time
from pathlib import Path

import pytest
import yaml

from fer3dnet.training.task import ExpressionTask
from tests.helpers import (
    PROJECT,
    command,
    read_csv,
    read_json,
    refusal,
    same_weights,
)


def wandb_file(folder, tries=100):
    """Return the records of a folder's latest offline W&B run."""
    from wandb.proto.wandb_internal_pb2 import Record

    path = max(Path(folder).glob("wandb/offline-run-*/*.wandb"))
    # LevelDB's log format: a 7-byte header, then chunks that never straddle a 32 KiB block.
    content, at, records, pending = path.read_bytes(), 7, [], b""
    while at + 7 <= len(content):
        if (left := -at % 32768) < 7 and left:
            at += left
            continue
        length, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        pending, at = pending + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            records.append(Record.FromString(pending))
            pending = b""
    if tries and not any(record.HasField("exit") for record in records):
        time.sleep(0.1)  # Older versions write the file's end after the run has returned.
        return wandb_file(folder, tries - 1)
    return records


def wandb_records(folder):
    """Return that run's config, logged names and exit code."""
    records = wandb_file(folder)
    config = {item.key: item.value_json for r in records for item in r.config.update}
    logged = [item.key or item.nested_key[0] for r in records for item in r.history.item]
    (code,) = (r.exit.exit_code for r in records if r.HasField("exit"))
    return config, logged, code


def test_a_failed_job_spares_the_others_and_a_second_sweep_runs_only_it(sets, monkeypatch, capsys):
    sweep = ["train", "-m", *sets.tiny, "logger=wandb", "model.kernel_size=3,5,7"]
    sweep += ["trainer.log_every_n_steps=2"]
    step = ExpressionTask.training_step
    with monkeypatch.context() as patched:
        patched.setattr(
            ExpressionTask,
            "training_step",
            lambda self, *rest: 1 / 0 if self.model.kernel_size == 5 else step(self, *rest),
        )
        with pytest.raises(ZeroDivisionError):
            command(*sweep)
    (root,) = Path("runs").iterdir()
    jobs = [root / f"model.kernel_size-{size}" for size in (3, 5, 7)]
    assert [read_json(job / "run.json")["status"] for job in jobs] == [
        "finished",
        "failed",
        "finished",
    ]
    configs, logged, codes = zip(*map(wandb_records, jobs), strict=True)
    assert codes == (0, 1, 0)
    assert [yaml.safe_load(config["model"])["kernel_size"] for config in configs] == [3, 5, 7]
    assert set(logged[2]) >= {
        "train/loss",
        "val/balanced_accuracy",
        "test/accuracy",
        "test/confusion_table",
    }
    assert not list(root.rglob("wandb/**/*.png"))
    command("train", *sets.tiny, "run_dir=alone")
    assert same_weights(jobs[2] / "last.ckpt", "alone/last.ckpt")

    capsys.readouterr()
    command(*sweep)
    table, messages = capsys.readouterr()
    assert messages.count("already finished") == 2
    assert "Job 2 of 3: model.kernel_size-5" in messages
    assert table.rindex("| model.kernel_size=7 |") > table.rindex("Report: ")
    command("compare", root, "-o", "table.csv")
    table = read_csv("table.csv")
    assert [row["Method"] for row in table] == [f"model.kernel_size={size}" for size in (3, 5, 7)]


def test_wandb_draws_by_step_and_needs_no_home(sets, monkeypatch):
    Path("file").touch()
    monkeypatch.delenv("WANDB_DATA_DIR")
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("file/share").absolute()))
    command("train", *sets.tiny, "logger=wandb", "run_dir=out")
    records = wandb_file("out")
    axes = {r.metric.glob_name: r.metric.step_metric for r in records if r.HasField("metric")}
    assert axes["*"] in wandb_records("out")[1]
    staged = [Path(each.local_path) for r in records for each in r.artifact.manifest.contents]
    assert [path.is_file() and path.is_relative_to(Path.cwd() / "out") for path in staged] == [
        True
    ] * 2


def test_ctrl_c_shows_the_command_that_resumes_the_same_wandb_run(sets, monkeypatch, capsys):
    every_two_steps = ["training.epoch_steps=2", "trainer.log_every_n_steps=2"]

    def interrupt_second_epoch(module):
        if module.current_epoch:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(ExpressionTask, "on_train_epoch_start", interrupt_second_epoch)
        with pytest.raises(SystemExit, match="130"):
            command("train", *sets.tiny, "logger=wandb", *every_two_steps)
    program, *arguments = shlex.split(capsys.readouterr().err.partition("To resume:")[2])
    time.sleep(1)  # W&B names its folder after the second.
    command(*arguments)
    assert program == "fer3dnet"
    assert "Resuming from" in capsys.readouterr().err
    first, second = Path("runs").glob("*/wandb/offline-run-*/*.wandb")
    assert first.name == second.name
    assert wandb_records(first.parents[2])[1].count("train/loss") == 2


@pytest.mark.parametrize("text", ["Größe", "VGG (k=7)", "Li's, 50% [v2] \\", "7", "a:b #1"])
def test_a_name_is_text_whatever_it_holds(text, capsys):
    command("train", f"label={text}", f"logger.group={text}", "--cfg", "job")
    config = yaml.safe_load(capsys.readouterr().out)
    assert config["label"] == config["logger"]["group"] == text


def test_a_sweep_over_names_divides_them_at_commas_outside_brackets(sets, capsys):
    command("prepare", "-m", *sets.tiny, "label=Größe,VGG (k=7, wide)")
    assert "Job 2 of 2: label-VGG-k-7-wide" in capsys.readouterr().err


def test_an_override_that_cannot_be_read_is_explained():
    assert "model.width=½ cannot be read" in refusal("train", "model.width=½")


def test_the_wandb_sweep_files_command_line_runs(sets):
    sweep = yaml.safe_load((PROJECT / "tools/wandb_sweep.yaml").read_text())
    drawn = [
        f"{name}={spec.get('min') or spec['values'][0]}"
        for name, spec in sweep["parameters"].items()
    ]
    assert sweep["command"][:2] == ["fer3dnet", "train"]
    assert sweep["command"][-1] == "${args_no_hyphens}"
    command(*sweep["command"][1:-1], *drawn, *sets.tiny[:-1], "logger.mode=offline", "run_dir=out")
    assert sweep["metric"]["name"] in wandb_records("out")[1]


def test_optuna_is_given_the_validation_score(sets):
    search = ["search=optuna", "hydra.sweeper.n_trials=2", "run_dir=out"]
    command("train", "-m", *sets.tiny, *search)
    scores = [
        read_json(path)["val"]["balanced_accuracy"] for path in Path("out").glob("*/metrics.json")
    ]
    assert len(scores) == 2
    assert yaml.safe_load(Path("out/optimization_results.yaml").read_text())["best_value"] == max(
        scores
    )


@pytest.mark.skipif(sys.platform == "win32", reason="submitit needs POSIX signals")
def test_submitit_runs_jobs_in_other_processes(sets):
    command(
        "train", "-m", *sets.tiny, "hydra/launcher=submitit_local", "seed=choice(1)", "run_dir=out"
    )
    assert read_json("out/seed-1/run.json")["status"] == "finished"
    assert list(Path("out/.submitit").rglob("*result.pkl"))

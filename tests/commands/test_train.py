import json
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.datasets import records, registrar
from fer3dnet.synthesis import bending
from fer3dnet.training.task import ExpressionTask
from tests.helpers import (
    TINY,
    command,
    finish,
    read_csv,
    read_json,
    refusal,
    same_weights,
    start,
)


def test_a_run_folder_holds_what_the_docs_promise(any_run):
    run = any_run
    names = {path.name for path in run.iterdir()}
    assert names >= {"best.ckpt", "last.ckpt", "report.html", "config.yaml", "trios.png"}
    metrics, split, rows = (
        read_json(run / "metrics.json"),
        read_json(run / "split.json"),
        read_csv(run / "predictions.csv"),
    )
    assert [len(split[part]) for part in ("train", "val", "test")] == [4, 1, 3]
    assert (metrics["landmarks"], metrics["test"]["count"]) == ("auto", 21)
    for part in ("val", "test", "cross"):
        scores, right = (
            metrics[part],
            [r["truth"] == r["emotion"] for r in rows if r["part"] == part],
        )
        assert scores["simulated"]
        assert scores["count"] == np.sum(scores["confusion"]) == len(right)
        assert scores["accuracy"] == pytest.approx(np.mean(right))


def test_the_papers_recipe_learns_from_the_demos_own_scans():
    demo = [
        "recipe=paper",
        "data.simulated_subjects=60",
        "synthesis.vertices=1200",
        "render.size=32",
    ]
    command("train", *demo, "trainer.max_steps=600", "logger=none", "run_dir=out")
    assert read_json("out/metrics.json")["test"]["balanced_accuracy"] > 0.35


def test_no_validation_or_test_subject_is_in_any_trio(sets, trained_on):
    command("train", *sets.tiny, "run_dir=out")
    (faces,), split = trained_on, read_json("out/split.json")
    assert {faces.real.subjects[face] for face in faces.mixer.trios.ravel()} == set(split["train"])
    assert not set(split["train"]) & set(split["val"] + split["test"])


def test_repeated_takes_never_put_one_person_twice_in_a_trio(sets, trained_on):
    data = [
        "data=bosphorus",
        f"data.root={sets.field}",
        "cross=bu3dfe",
        f"cross.root={sets.studio}",
    ]
    command("train", *data, *TINY, "split.train=0.85", "synthesis.share=1", "run_dir=out")
    mixer, subjects = trained_on[0].mixer, np.array(trained_on[0].real.subjects)
    people, neutral = subjects[mixer.trios], np.unique(mixer.trios[mixer.labels == 0])
    assert len(neutral) > len(set(subjects[neutral]))
    assert all(len(set(trio)) == 3 for trio in people)
    assert read_json("out/metrics.json")["cross"]["count"] == 56


def test_the_seed_sets_the_result_and_a_second_run_computes_nothing_again(sets, monkeypatch):
    command("train", *sets.tiny, "run_dir=first")
    with monkeypatch.context() as patched:
        patched.delattr(records, "read_scan")
        patched.delattr(bending, "plan_blocks")
        command("train", *sets.tiny, "run_dir=again")
        command("train", *sets.tiny, "seed=1", "split.seed=0", "run_dir=other")
    assert same_weights("first/last.ckpt", "again/last.ckpt")
    assert read_json("first/metrics.json") == read_json("again/metrics.json")
    assert not same_weights("first/last.ckpt", "other/last.ckpt")


def test_bad_and_missing_scans_cost_only_themselves(sets, run, trained_on, capsys):
    shutil.copytree(sets.studio, "set")
    split = read_json(run / "split.json")
    trained, tested = split["train"][0], split["test"][0]
    next(Path("set", trained).glob("*FE03*.wrl")).unlink()
    next(Path("set", trained).glob("*HA03*.bnd")).unlink()
    cut = [next(Path("set", subject).glob("*AN03*.wrl")) for subject in (trained, tested)]
    for path in cut:
        path.write_bytes(path.read_bytes()[:50_000])
    command("train", "data=bu3dfe", "data.root=set", *TINY, "synthesis.share=1", "run_dir=out")
    metrics, messages = read_json("out/metrics.json"), capsys.readouterr().err
    assert np.bincount(trained_on[0].mixer.labels).tolist() == [4, 1, 4, 1, 4, 4, 4]
    assert (metrics["train"]["count"], metrics["test"]["count"]) == (26, 21)
    for part, path in zip(("train", "test"), cut, strict=True):
        assert [Path(failure["file"]) for failure in metrics[part]["failures"]] == [path.absolute()]
        assert f"{path}: the file is cut short" in messages


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("data.root=nowhere", "nowhere: No such file or directory"),
        ("data.root=.", "found 0 scans .*F0001_AN02WH_F3D.wrl"),
        ("cross=bosphorus", r"give cross.root=\.\.\."),
        ("cross.root=x", "cross.root does not apply"),
        ("model.kernal_size=5", "did you mean model.kernel_size"),
        ("+model.kernal_size=5", "model.kernal_size=5: there is no such setting"),
        ("split.folds=5", "split.folds does not apply"),
        ("trainer.max_steps=-1", "positive number"),
        ("size=huge", "choose from full, medium, quick"),
        ("model.kernel_size=4", "model.kernel_size=4: it must be odd"),
        ("render.size=16", "at least 32"),
        ("split.train=0.3", "leaves 1 of 8 subjects"),
        ("split.train=60", "split.train=60: .*less than 1"),
        ("+trainer.max_stepz=3", "max_stepz"),
        ("eval.landmarks=hand", "'auto' or 'dataset'"),
    ],
)
def test_bad_settings_are_refused_before_any_scan_is_read(sets, override, cause, monkeypatch):
    monkeypatch.delattr(records, "read_scan")
    monkeypatch.delattr(registrar, "thread_map")
    message = refusal("train", *sets.tiny, override)
    assert "\n" not in message
    assert re.search(cause, message)
    assert not list(Path().iterdir())


def test_other_scans_of_training_subjects_are_not_a_cross_set(sets):
    shutil.copytree(sets.studio, "set")
    for path in Path("set").rglob("*HA03*"):
        path.rename(path.with_name(path.name.replace("HA03", "AN01")))
    data = ["data=bu3dfe", "data.root=set", "data.neutral=false", "data.levels=[3]", *TINY]
    command(
        "train",
        *data,
        "cross=bu3dfe",
        "cross.root=set",
        "cross.levels=[1]",
        "cross.neutral=false",
        "run_dir=out",
    )
    scored = {row["subject"] for row in read_csv("out/predictions.csv") if row["part"] == "cross"}
    assert set() < scored <= set(read_json("out/split.json")["test"])
    assert "both hold F0001" in refusal("train", *data, "+data@pool.b=bu3dfe", "pool.b.root=set")


def test_an_edited_split_file_makes_another_run(sets, run):
    split, line = read_json(run / "split.json"), [*sets.tiny, "split=file", "split.path=mine.json"]
    Path("mine.json").write_text(json.dumps(split))
    command("train", *line, "run_dir=out")
    Path("mine.json").write_text(
        json.dumps(split | {"train": split["test"], "test": split["train"]})
    )
    assert "differs in subjects" in refusal("train", *line, "run_dir=out")


def test_the_best_checkpoint_may_fall_inside_an_epoch(sets):
    command(
        "train", *sets.tiny, "trainer.max_steps=40", "+trainer.val_check_interval=3", "run_dir=out"
    )
    best, last = (torch.load(f"out/{name}.ckpt", weights_only=True) for name in ("best", "last"))
    scores = {epoch["step"]: epoch["val/balanced_accuracy"] for epoch in last["history"]}
    assert scores[best["global_step"]] == max(scores.values())


def test_a_failure_under_the_default_logger_is_one_line(sets, capfd):
    message = refusal("train", *sets.tiny, "logger=wandb", "training.learning_rate=1e9")
    assert message == "error: training diverged; lower training.learning_rate"
    assert "Traceback" not in capfd.readouterr().err


def test_a_copy_of_a_training_subject_is_not_tested_on(sets, run):
    split = read_json(run / "split.json")
    for subject in (split["train"][0], split["test"][0]):
        shutil.copytree(sets.studio / subject, Path("copies", subject))
    command("train", *sets.tiny, "cross=bu3dfe", "cross.root=copies", "run_dir=out")
    cross = read_json("out/metrics.json")["cross"]
    assert (cross["count"], cross["skipped"]) == (7, {"of subjects whom the network has seen": 7})


def test_pooled_own_sets_with_six_classes_and_no_levels(sets):
    rows = [
        f"{path};{path.parent.name};{emotion}"
        for path in sets.studio.rglob("*03WH*.wrl")
        for emotion in EMOTIONS
        if emotion[:2].upper() == path.name[6:8]
    ]
    Path("list.csv").write_text("\n".join(["File;Subject;Emotion", *rows]), "utf-8")
    pool = ["+data@pool.lab=bosphorus", f"pool.lab.root={sets.field}", "pool.lab.neutral=false"]
    command("train", "data=manifest", "data.root=list.csv", *pool, *TINY, "run_dir=out")
    assert read_json("out/metrics.json")["classes"] == list(EMOTIONS[1:])
    assert {name[:4] for name in read_json("out/split.json")["train"]} >= {"lab/", "F000"}


def test_a_synthetic_test_figure_is_marked_wherever_it_is_shown(sets, capsys):
    small = [*sets.tiny[1:], "size=quick", "run_dir=out"]
    command("train", "experiment=paper_832k", *small)
    test = read_json("out/metrics.json")["test"]
    assert (test["shares_subjects"], test["count"]) == (True, 7 * 6)
    assert "SHARE simulated SUBJECTS" in capsys.readouterr().out
    assert "SHARE simulated SUBJECTS" in Path("out/report.html").read_text("utf-8")
    command("compare", "out")
    assert "SHARED SUBJECTS" in capsys.readouterr().out


def test_a_folder_with_another_run_or_other_files_is_never_overwritten(sets, run):
    before = {path: path.read_bytes() for path in run.iterdir()}
    same = [*sets.tiny, *sets.cross, "trainer.max_steps=60", f"run_dir={run}"]
    assert "differs in model.kernel_size" in refusal("train", *same, "model.kernel_size=3")
    command("train", *same)
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    Path("config.yaml").write_text("mine")
    assert "already holds config.yaml" in refusal("train", *sets.tiny, "run_dir=.")


def assert_resumes_to_the_same_weights(settings):
    assert not Path("stopped/metrics.json").exists()
    command("train", *settings, "run_dir=stopped")
    command("train", *settings, "run_dir=whole")
    assert same_weights("stopped/last.ckpt", "whole/last.ckpt")
    assert same_weights("stopped/best.ckpt", "whole/best.ckpt")


def test_a_killed_run_resumes_to_the_same_weights(sets):
    settings = [*sets.tiny, "training.epoch_steps=5", "trainer.max_steps=43"]
    process = start("train", *settings, "run_dir=stopped")
    while process.poll() is None and not Path("stopped/last.ckpt").exists():
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert_resumes_to_the_same_weights(settings)


@pytest.mark.parametrize(("stop", "recipe"), [(signal.SIGTERM, "robust"), (signal.SIGINT, "paper")])
def test_a_signalled_run_resumes_to_the_same_weights(sets, monkeypatch, capsys, stop, recipe):
    def signal_inside_second_epoch(module, *_):
        if module.global_step == 4:
            signal.raise_signal(stop)

    settings = [*sets.robust, f"recipe={recipe}", "training.epoch_steps=3", "trainer.max_steps=8"]
    with monkeypatch.context() as patched:
        patched.setattr(ExpressionTask, "on_train_batch_start", signal_inside_second_epoch)
        with pytest.raises(SystemExit, match=str(128 + stop)):
            command("train", *settings, "run_dir=stopped")
    assert "To resume:" in capsys.readouterr().err
    assert_resumes_to_the_same_weights(settings)


def test_two_runs_share_a_cache_that_a_killed_preparation_left(sets):
    few = [*sets.tiny, "data.only=[neutral,anger,happy,surprise]"]
    settings = [*few, "cache_dir=cache"]

    def wait_for_faces(process, count):
        while process.poll() is None and len(list(Path().glob("cache/surfaces/*.npz"))) < count:
            time.sleep(0.005)

    wait_for_faces(process := start("prepare", *settings), 3)
    process.kill()
    process.communicate()
    done = list(Path().glob("cache/surfaces/*.npz"))
    inodes = [path.stat().st_ino for path in done]
    assert 3 <= len(done) < 16
    wait_for_faces(process := start("train", *settings, "run_dir=one"), len(done) + 1)
    command("train", *settings, "run_dir=two")
    finish(process)
    assert [path.stat().st_ino for path in done] == inodes
    command("train", *few, "run_dir=fresh")
    assert same_weights("one/last.ckpt", "fresh/last.ckpt")
    assert same_weights("two/last.ckpt", "fresh/last.ckpt")


def test_loader_workers_give_the_same_weights(sets):
    command("train", *sets.tiny, "run_dir=inline")
    command("train", *sets.tiny, "training.workers=2", "run_dir=workers")
    assert same_weights("inline/last.ckpt", "workers/last.ckpt")

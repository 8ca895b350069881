"""What released versions stored must keep opening. Never regenerate these files."""

import gzip
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from fer3dnet import load_model
from tests.helpers import BRIEF, NARROW, PROJECT, SMALL, command, read_csv, read_json, refusal

STORED = PROJECT / "tests/stored"
RUN = STORED / "run-format-1"
RUNS = read_json(STORED / "runs.json")
TRAINED = [name for name, run in RUNS.items() if "probabilities" in run]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for path in STORED.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


def rerun(name, unpacked):
    """Give the command that wrote a stored run again, on a copy in the folder `run`."""
    shutil.copytree(unpacked / name, "run")
    moved = ("data.root=", "run_dir=")
    words = [word for word in RUNS[name]["command"].split() if not word.startswith(moved)]
    command(*words, f"data.root={STORED / 'scans/scans.csv'}", "run_dir=run")


def test_a_format_1_checkpoint_gives_the_answers_it_gave():
    image = np.linspace(0, 1, 3 * 32 * 32, dtype=np.float32).reshape(1, 3, 32, 32)
    expected = [0.04457, 0.31112, 0.06158, 0.06382, 0.14939, 0.04866, 0.32086]
    found = load_model(RUN, "cpu").probabilities(1, image.__getitem__)
    assert found[0].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_format_1_run_is_evaluated_and_compared(sets, capsys):
    command(
        "evaluate", f"checkpoint={RUN}", "cross=bu3dfe", f"cross.root={sets.studio}", "run_dir=out"
    )
    assert read_json("out/metrics.json")["cross"]["count"] == 56
    command("compare", RUN)
    assert "| 7E | 62:38 | 1 | 14.3 |" in capsys.readouterr().out


def test_a_format_1_run_is_still_the_same_run_and_resumes(sets, run, capsys):
    shutil.copytree(run, "old")
    state, stored = read_json("old/run.json"), read_json(RUN / "run.json")["identity"]
    now = state["identity"]
    stored |= {"scans": now["scans"], "subjects": now["subjects"]}
    stored["cross"] = stored["data"] | {"kind": "bosphorus", "levels": None}
    for group in ("data", "cross", "synthesis", "render", "model", "training", "trainer"):
        stored[group] = {name: now[group].get(name, old) for name, old in stored[group].items()}
    state = {"format_version": 1, "status": "interrupted", "identity": stored}
    Path("old/run.json").write_text(json.dumps(state))
    command("train", *sets.tiny, *sets.cross, "trainer.max_steps=60", "run_dir=old")
    messages = capsys.readouterr().err
    assert "Resuming from" in messages
    assert "results from other code" in messages
    Path("old/run.json").write_text(json.dumps(state | {"status": "finished"}))
    command(
        "train",
        *sets.tiny,
        *sets.cross,
        "trainer.max_steps=60",
        "training.calibrate=true",
        "run_dir=old",
    )
    assert "already finished" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("network", [0.009, 0.005, 0.026, 0.095, 0.008, 0.008, 0.849]),
        ("baseline", [0.001, 0.0, 0.0, 0.033, 0.002, 0.0, 0.964]),
    ],
)
def test_a_format_2_checkpoint_gives_the_answers_it_gave(sets, name, expected):
    """From the scan onward, as maps and descriptors depend on code that no checkpoint holds."""
    (verdict,) = load_model(PROJECT / f"tests/stored/format-2/{name}.ckpt", "cpu").predict(
        sets.mesh
    )
    assert verdict.emotion == "surprise"
    # They were found with the registration of 0.2.0, which no checkpoint holds either.
    assert list(verdict.probabilities.values()) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("file", ["best.ckpt", "last.ckpt"])
@pytest.mark.parametrize("name", TRAINED)
def test_a_releases_network_gives_the_answers_it_gave(unpacked, name, file):
    model, stored = load_model(unpacked / name / file, "cpu"), RUNS[name]
    images = np.random.default_rng(0).random(stored["input_shape"], dtype=np.float32)
    assert list(model.classes) == stored["classes"]
    found = model.probabilities(len(images), images.__getitem__)
    assert found == pytest.approx(np.array(stored["probabilities"]), abs=1e-4)


@pytest.mark.parametrize("name", [name for name in RUNS if "interrupted" in name])
def test_a_releases_interrupted_run_resumes_to_the_end(unpacked, name, capsys):
    assert read_json(unpacked / name / "run.json")["status"] == "interrupted"
    rerun(name, unpacked)
    assert "Resuming from" in capsys.readouterr().err
    assert read_json("run/run.json")["status"] == "finished"
    metrics = read_json("run/metrics.json")
    assert (metrics["train"]["count"], metrics["test"]["count"]) == (9, 6)
    assert torch.load("run/last.ckpt", weights_only=True)["global_step"] == 45


def test_a_releases_finished_run_is_left_alone_and_still_predicts(unpacked, capsys):
    rerun("0.2.0/finished", unpacked)
    assert "already finished" in capsys.readouterr().err
    for file in ("best.ckpt", "metrics.json"):
        assert Path("run", file).read_bytes() == (unpacked / "0.2.0/finished" / file).read_bytes()
    command("compare", "run")
    assert "| 100.0 |" in capsys.readouterr().out
    person = read_json("run/split.json")["test"][0]
    (verdict,) = load_model("run", "cpu").predict(STORED / f"scans/{person}_surprise.ply")
    assert verdict.emotion == "surprise"


def test_a_releases_checkpoint_knows_its_scans_when_they_are_gzipped(unpacked):
    for path in STORED.glob("scans/*.ply"):
        Path(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    Path("scans.csv").write_text((STORED / "scans/scans.csv").read_text().replace("ply", "ply.gz"))
    run, line = unpacked / "0.2.0/finished", ["cross=manifest", "cross.root=scans.csv"]
    command("evaluate", f"checkpoint={run}", *line, "run_dir=out")
    scored = {row["subject"] for row in read_csv("out/predictions.csv")}
    assert scored == {*read_json(run / "split.json")["test"]}


def test_a_releases_export_is_still_the_same_export(unpacked):
    rerun("0.3.0/exported", unpacked)
    stored = unpacked / "0.3.0/exported"
    assert Path("run/train-000000.tar").read_bytes() == (stored / "train-000000.tar").read_bytes()
    assert [path.name for path in Path("run").glob("*.tar")] == ["train-000000.tar"]


def as_format_4(folder, change):
    """Make a finished run an interrupted one of 0.4.0, with some of its identity changed."""
    state = read_json(Path(folder, "run.json")) | {"format_version": 4, "status": "interrupted"}
    change(state["identity"])
    Path(folder, "run.json").write_text(json.dumps(state))
    Path(folder, "metrics.json").unlink()


def test_a_format_4_run_of_the_demo_resumes_unless_it_also_has_files(sets, capsys):
    line = ["train", "data.simulated_subjects=7", "data.only=[neutral,surprise]", *NARROW, *SMALL]
    for folder, more in (("demo", []), ("mixed", sets.cross)):
        command(*line, *more, f"run_dir={folder}")
        as_format_4(folder, lambda identity: identity.update(scans="of other code"))
    command(*line, "run_dir=demo")
    assert "Resuming from" in capsys.readouterr().err
    assert "differs in scans" in refusal(*line, *sets.cross, "run_dir=mixed")


def test_a_format_4_run_goes_on_with_settings_that_are_now_refused(sets, robust_run, capsys):
    line = ["train", *sets.data, *BRIEF, f"init={robust_run}", "optimizer=sgd", "run_dir=out"]
    command(*line)

    def with_ignored_settings(identity):
        identity["training"]["weight_decay"], identity["synthesis"]["vertices"] = 0.1, 2000

    as_format_4("out", with_ignored_settings)
    command(*line, "training.weight_decay=0.1", "synthesis.vertices=2000")
    assert "Resuming from" in capsys.readouterr().err

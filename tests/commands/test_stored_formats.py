"""What released versions stored must keep opening. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fer3dnet import load_model
from tests.helpers import PROJECT, command, read_json

RUN = PROJECT / "tests/stored/run-format-1"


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
    for group in ("synthesis", "render", "model", "training"):
        state["identity"][group] = {name: state["identity"][group][name] for name in stored[group]}
    state = {"format_version": 1, "status": "interrupted", "identity": state["identity"]}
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

"""What released versions stored must keep opening. Never regenerate these files."""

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

import asyncio
import sys
from pathlib import Path

import pytest

from tests.gpu import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="make test-gpu is for Linux")

PARTS = """
import os, pytest
def test_first(): assert "BROKEN" not in os.environ, "no device"
def test_speed(record_property): record_property("faces a second", 7)
def test_crash(): os.abort()
def test_skip(): pytest.skip("no extra")
"""


@pytest.fixture(autouse=True)
def parts(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("parts.py").write_text(PARTS)
    Path("hang.py").write_text("import time\ndef test_hang(): time.sleep(600)")


def table(capsys):
    lines = capsys.readouterr().out.rpartition("Seconds\n")[2].splitlines()[:-1]
    return [(part, result, " ".join(note)) for part, result, _, *note in map(str.split, lines)]


def test_it_goes_on_after_a_crash_and_takes_a_skip_for_a_failure(capsys):
    assert not run.main(["parts.py"], 5)
    assert table(capsys) == [
        ("first", "passed", ""),
        ("crash", "crashed", "exit status -6"),
        ("skip", "failed", "no extra"),
        ("speed", "passed", "7 faces a second"),
    ]


def test_it_fails_at_once_without_the_device(capsys, monkeypatch):
    assert run.main(["parts.py::test_first"], 5)
    monkeypatch.setenv("BROKEN", "1")
    assert not run.main(["parts.py"], 5)
    assert table(capsys) == [("first", "failed", "AssertionError: no device")]


def test_it_ends_a_part_that_hangs():
    row = asyncio.run(run.run_part("hang.py::test_hang", Path("0").absolute(), 0.5, 1))
    assert row.result == "timed out"

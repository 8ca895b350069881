"""Edits to a copy of the package, which its caches must notice."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import PROJECT

MODULES = {
    "stage/main.py": "def run():\n    from fer3dnet.stage import helper\n",
    "stage/helper.py": "from ..core.shared import SIZE\n",
    "stage/unused.py": "SIZE = 1\n",
    "stage/weights.npz": "1",
    "core/shared.py": '"""About 1."""\nSIZE = 2  # Or 3.\n',
}


@pytest.mark.parametrize(
    ("name", "old", "changes"),
    [
        ("core/shared.py", "2", True),
        ("stage/weights.npz", "1", True),
        ("core/shared.py", "1", False),
        ("core/shared.py", "3", False),
        ("stage/unused.py", "1", False),
    ],
)
def test_a_fingerprint_follows_imported_code_and_data_but_not_prose(name, old, changes):
    for module, text in MODULES.items():
        Path("fer3dnet", module).parent.mkdir(parents=True, exist_ok=True)
        Path("fer3dnet", module).write_text(text)
    copy = shutil.copy(PROJECT / "fer3dnet/core/fingerprint.py", Path("fer3dnet/core").absolute())
    before = runpy.run_path(copy)["code_fingerprint"]("fer3dnet.stage.main")
    Path("fer3dnet", name).write_text(MODULES[name].replace(old, "9"))
    assert (runpy.run_path(copy)["code_fingerprint"]("fer3dnet.stage.main") != before) == changes


def test_a_cached_kernel_follows_a_helper_in_another_file():
    head = "from fer3dnet.core.jit import inlined, kernel\n"
    Path("main.py").write_text(
        f"{head}from helper import value\n@kernel\ndef run():\n    return value()\nprint(run())"
    )
    for number in ("1", "22"):
        Path("helper.py").write_text(f"{head}@inlined\ndef value():\n    return {number}")
        assert subprocess.check_output([sys.executable, "main.py"], text=True).strip() == number

"""An install and a home that cannot be written.

Modes do not bind root, so a regular file stands where each folder would be made.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from numba.core.caching import _CacheLocator

from tests.helpers import PROJECT, command, finish, read_csv, read_json, refusal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's folders")

COMMANDS = """
import sys
from fer3dnet.cli.main import main
main(["register", sys.argv[1], "-o", "registered", "--vertices", "1200"])
main(["predict", sys.argv[1], "-o", "predicted.csv"])
main(["train", *sys.argv[2:], "logger=wandb", "run_dir=out"])
"""


@pytest.fixture
def temporary(monkeypatch):
    """Takes the home away, and returns the folder that should stand in for it."""
    Path("file").touch()
    Path("tmp").mkdir()
    for name in [name for name in os.environ if name.startswith(("XDG_", "WANDB_", "NUMBA_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(Path("file/home").absolute()))
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return Path(f"tmp/fer3dnet-{os.geteuid()}").absolute()


def install(temporary):
    """Copy the package, and put what it has compiled into the temporary folder to save time."""
    source, target = PROJECT / "fer3dnet", Path("site/fer3dnet").absolute()
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", "conf"))
    shutil.copytree(PROJECT / "conf", target / "conf", ignore=shutil.ignore_patterns("__pycache__"))
    temporary.mkdir(mode=0o700)
    for module in list(target.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
        kernels = Path("numba", _CacheLocator.get_suitable_cache_subpath(module))
        built = source / module.relative_to(target).with_name("__pycache__")
        for pattern, folder in (("*.nb?", kernels), ("*.npz", "fer3dnet-prebuilt")):
            (temporary / folder).mkdir(parents=True, exist_ok=True)
            for file in built.glob(pattern):
                shutil.copy(file, temporary / folder)
    return target.parent


def test_scans_are_registered_recognised_and_trained_on(sets, temporary):
    line = [sys.executable, "-c", COMMANDS, sets.mesh, *sets.tiny, "data.only=[neutral,happy]"]
    variables = os.environ | {"PYTHONPATH": str(install(temporary))}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    assert "Traceback" not in finish(subprocess.Popen(line, env=variables, **pipes))
    assert list(Path("registered").rglob("*.ply"))
    assert read_csv("predicted.csv")[0]["emotion"] == "surprise"
    assert read_json("out/run.json")["status"] == "finished"
    assert list(temporary.glob("fer3dnet/surfaces/*.npz"))


def test_the_temporary_folder_is_the_users_alone(temporary, capsys):
    command("cache")
    assert capsys.readouterr().out.startswith(str(temporary))
    assert temporary.stat().st_mode & 0o777 == 0o700
    temporary.chmod(0o777)
    assert f"{temporary}: it is not yours alone" in refusal("cache")
    temporary.chmod(0o700)
    temporary.symlink_to(temporary.rename("elsewhere").absolute())
    assert f"{temporary}: it is not yours alone" in refusal("cache")

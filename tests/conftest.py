import gc
import os
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from fer3dnet.headmodel.model import load_head_model
from fer3dnet.simulate.layouts import simulate
from tests.helpers import FOLDS, NARROW, PROJECT, SMALL, TINY, command

gc.set_threshold(100_000)  # As the command does.


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Returns a folder of some name, which the first of pytest-xdist's workers to ask makes."""
    base = tmp_path_factory.getbasetemp()
    root = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                make(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return made


@pytest.fixture(scope="session", autouse=True)
def private_home(shared):
    """Keep caches and settings out of the real home folder."""
    home = str(shared("home", Path.mkdir))
    os.environ.update(XDG_CACHE_HOME=home, WANDB_CONFIG_DIR=home, WANDB_DATA_DIR=home)


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell starts background jobs with it ignored, and an interrupted Trainer leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sets(shared):
    """Small simulated sets, under a name with a space and an accent."""

    def make(root):
        simulate(root / "studio", "bu3dfe", load_head_model(), 8, 1, levels=(3,), textures=True)
        simulate(root / "field", "bosphorus", load_head_model(), 9, 1, textures=True)

    root = shared("données 3D", make)
    studio, field = root / "studio", root / "field"
    data = ["data=bu3dfe", f"data.root={studio}"]
    return SimpleNamespace(
        studio=studio,
        field=field,
        mesh=studio / "F0001" / "F0001_SU03WH_F3D.wrl",
        grid=min(field.rglob("*N_N_0.bnt")),
        data=data,
        tiny=[*data, *TINY],
        robust=[*data, *NARROW, *SMALL],
        cross=["cross=bosphorus", f"cross.root={field}"],
    )


@pytest.fixture(scope="session")
def run(sets, shared):
    """The folder of a finished run."""
    line = ["train", *sets.tiny, *sets.cross, "trainer.max_steps=60"]
    return shared("run", lambda folder: command(*line, f"run_dir={folder}"))


@pytest.fixture(scope="session")
def robust_run(sets, shared):
    """The folder of a finished run of the default recipe."""
    line = ["train", *sets.robust, *sets.cross, "trainer.max_steps=60"]
    return shared("robust", lambda folder: command(*line, f"run_dir={folder}"))


@pytest.fixture(scope="session")
def folds(sets, shared):
    """The folder of a finished run of three folds."""
    return shared("folds", lambda folder: command("train", *sets.tiny, *FOLDS, f"run_dir={folder}"))


@pytest.fixture
def own_module(monkeypatch):
    """Puts a user's `mine.py` in the working folder, which is not yet on Python's path."""
    shutil.copy(PROJECT / "tests/commands/own/mine.py", ".")
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder not in ("", ".")])
    yield
    sys.modules.pop("mine", None)


@pytest.fixture(params=["run", "robust_run"])
def any_run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def trained_on(monkeypatch):
    """Collects the synthetic faces of each training."""
    from fer3dnet import FaceDataModule

    seen, loader = [], FaceDataModule.train_dataloader
    monkeypatch.setattr(
        FaceDataModule,
        "train_dataloader",
        lambda data: seen.append(data.train_dataset) or loader(data),
    )
    return seen


@pytest.fixture(scope="session")
def real_data():
    """Real scans and a head model that cannot be distributed with the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    if not (folder := Path(os.environ.get("FER3DNET_TEST_DATA", default))).is_dir():
        pytest.skip("the real test scans are absent")
    return folder


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold a time, as gzip's do, and the workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None

import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from fer3dnet.headmodel.model import load_head_model
from fer3dnet.simulate.layouts import simulate
from tests.helpers import NARROW, SMALL, TINY, command


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep caches and settings out of the real home folder."""
    home = str(tmp_path_factory.mktemp("home"))
    os.environ.update(XDG_CACHE_HOME=home, WANDB_CONFIG_DIR=home, WANDB_DATA_DIR=home)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c():
    """A shell starts background jobs with it ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    """Small simulated sets, under a name with a space and an accent."""
    root = tmp_path_factory.mktemp("données 3D")
    studio, field = root / "studio", root / "field"
    simulate(studio, "bu3dfe", load_head_model(), subjects=8, seed=1, levels=(3,), textures=True)
    simulate(field, "bosphorus", load_head_model(), subjects=9, seed=1, textures=True)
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
def run(sets, tmp_path_factory):
    """The folder of a finished run."""
    folder = tmp_path_factory.mktemp("run")
    command("train", *sets.tiny, *sets.cross, "trainer.max_steps=60", f"run_dir={folder}")
    return folder


@pytest.fixture(scope="session")
def robust_run(sets, tmp_path_factory):
    """The folder of a finished run of the default recipe."""
    folder = tmp_path_factory.mktemp("robust")
    command("train", *sets.robust, *sets.cross, "trainer.max_steps=60", f"run_dir={folder}")
    return folder


@pytest.fixture(params=["run", "robust_run"])
def any_run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def real_data():
    """Real scans and a head model that cannot be distributed with the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    if not (folder := Path(os.environ.get("FER3DNET_TEST_DATA", default))).is_dir():
        pytest.skip("the real test scans are absent")
    return folder

import re
import shlex
import shutil
from pathlib import Path

import hydra
import pytest
import trimesh
from omegaconf import OmegaConf

from fer3dnet import read_scan
from fer3dnet.core.settings import flattened
from fer3dnet.scans.codes import BU3DFE_CODES
from tests.helpers import NARROW, PROJECT, SMALL, command, refusal

PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in (
            "experiments",
            "outputs",
            "datasets",
            "simulation",
            "robust",
            "baseline",
            "registration",
        )
    ),
]
# What makes a documented command tiny, if it holds the key.
SHRINK = {
    "split=li2": ["split.subjects=8", "split.folds=4", "split.only=0"],
    "search=optuna": ["hydra.sweeper.n_trials=1"],
    "ablate": ["ablation=7_sensor", "seed=0"],
    "baseline": ["baseline.tuning_folds=2"],
    "model=timm": ["model.name=test_resnet", "model.pretrained=false"],
    "train-landmarks": ["--steps", "2"],
    "simulate": ["--studio", "1", "--field", "1"],
}
# With these, the commands share what the other tests have put in the cache.
CHEAPER = {
    "seed=0,1,2": "seed=0",
    "size=medium": "size=quick",
    "size=full": "size=quick",
    "cache_dir=cache": "cache_dir=null",
}
NEEDS_HARDWARE = {"trainer=ddp", "hydra/launcher=submitit_slurm"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text("utf-8"), re.S)


@pytest.fixture
def documented_files(sets):
    Path("data").mkdir()
    Path("data/BU-3DFE").symlink_to(sets.studio)
    Path("data/Bosphorus").symlink_to(sets.field)
    scan, rows = read_scan(sets.mesh), ["file,subject,emotion"]
    trimesh.Trimesh(scan.vertices, scan.triangles).export("scan.obj")
    for emotion, code in BU3DFE_CODES.items():
        for path in sets.studio.glob(f"*/*_{code}0*.wrl"):
            (folder := Path("data/emotions", emotion, path.parent.name)).mkdir(parents=True)
            shutil.copy(path, folder)
            rows.append(f"BU-3DFE/{path.parent.name}/{path.name},{path.parent.name},{emotion}")
    Path("data/scans.csv").write_text("\n".join(rows))


def test_every_documented_command_runs(documented_files):
    lines = [
        line
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", " ").replace("/data/", "data/").splitlines()
        if line.startswith("fer3dnet ")
    ]
    assert len(lines) > 20
    for line in lines:
        words = [CHEAPER.get(word, word) for word in shlex.split(line, comments=True)[1:]]
        words += [more for key in SHRINK.keys() & set(words) for more in SHRINK[key]]
        if words[0] in ("train", "prepare", "synthesize", "ablate"):
            words += [*SMALL, *([] if "model=timm" in words else NARROW)]
            words += ["split.train=0.7"] if "data=bosphorus" in words else []
        if NEEDS_HARDWARE & set(words):  # Only their settings can be checked.
            words = [word for word in words if word != "-m"] + ["--cfg", "all"]
        command(*words)
    names = {}
    for block in blocks("docs/outputs.md", "python") + blocks("docs/registration.md", "python"):
        exec(block, names)
    assert names["verdict"].emotion
    assert abs(names["standard"][30]).max() < 3
    assert "model.kernel\\_size=7" in Path("table2.tex").read_text("utf-8")


@pytest.mark.parametrize("recipe", ["paper", "robust"])
@pytest.mark.parametrize("size", ["medium", "full"])
def test_the_larger_sizes_pass_the_checks_of_the_settings(size, recipe):
    line = [f"size={size}", f"recipe={recipe}", "data=bu3dfe", "data.root=nowhere"]
    assert "nowhere: No such file" in refusal("train", *line)


def test_the_reference_names_every_setting_and_choice():
    reference = (PROJECT / "docs/configuration.md").read_text("utf-8")
    with hydra.initialize_config_module("fer3dnet.conf", version_base="1.3"):
        lines = [["recipe=paper"], ["recipe=robust"], ["model=timm"]]
        configs = [
            hydra.compose("baseline"),
            *(hydra.compose("train", line) for line in lines),
        ]
    settings = {name for config in configs for name in flattened(OmegaConf.to_container(config))}
    elsewhere = ("data.", "split.", "trainer.", "logger.", "size.")
    names = [
        name for name in settings if not name.startswith(elsewhere) and "._target_" not in name
    ]
    names += [path.stem for path in PROJECT.glob("conf/*/*.yaml")]
    assert [name for name in names if f"`{name}`" not in reference] == []


def test_each_image_has_a_compiler_and_the_backbones():
    base, *images = (PROJECT / "docker/Dockerfile").read_text().split("\nFROM ")[1:]
    assert re.search(r"apt-get install .* g\+\+", base)
    assert [bool(re.search(r"fer3dnet\[.*backbones", image)) for image in images] == [True, True]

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
from tests.helpers import BRIEF, NARROW, PROJECT, SMALL, command, refusal

# These are written to be followed from top to bottom, as tests/test_examples.py does.
WALKED = ("extending.md", "python.md", "tutorial.md")
PAGES = [
    PROJECT / "README.md",
    *sorted(p for p in PROJECT.glob("docs/*.md") if p.name not in WALKED),
]
OLD_PAGES = [PROJECT / "tests/stored/docs-0.2.0.md"]
# What makes a documented command tiny, if it holds the key.
SHRINK = {
    "split=li2": ["split.subjects=8", "split.folds=4", "split.only=0"],
    "search=optuna": ["hydra.sweeper.n_trials=1"],
    "ablate": ["ablation=7_sensor", "seed=0"],
    "baseline": ["baseline.tuning_folds=2"],
    "model=timm": ["model.name=test_resnet", "model.pretrained=false"],
    "landmark_weights=ours.npz": ["data.only=[neutral,happy]"],
    "train-landmarks": ["--steps", "2"],
    "simulate": ["--studio", "1", "--field", "1"],
}
# With these, the commands share what the other tests have put in the cache.
CHEAPER = {
    "seed=0,1,2": "seed=0",
    "model.kernel_size=3,5,7": "model.kernel_size=5,7",
    "size=medium": "size=quick",
    "size=full": "size=quick",
    "cache_dir=cache": "cache_dir=null",
}
NEEDS_HARDWARE = {"trainer=ddp", "hydra/launcher=submitit_slurm"}


def blocks(pages, language):
    text = "".join(page.read_text("utf-8") for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def commands(pages):
    text = "".join(blocks(pages, "sh")).replace("\\\n", " ").replace("/data/", "data/")
    lines = [line for line in text.splitlines() if line.startswith("fer3dnet ")]
    return [tuple(shlex.split(line, comments=True)[1:]) for line in lines]


def outputs(line):
    return re.findall(r"(?:run_dir=|-o |^simulate )(\S+)", " ".join(line))


def run_with_their_inputs(texts, waiting):
    """Run the `waiting` lines that are among the texts, each after those whose files it reads."""
    for text in texts:
        is_line = isinstance(text, tuple)
        if is_line and text not in waiting:
            continue
        words = " ".join(text) if is_line else text
        own = outputs(text) if is_line else []
        waiting[:] = [line for line in waiting if line != text]
        for line in list(waiting):
            names = (re.escape(name) for name in outputs(line) if name not in own)
            if any(re.search(rf"""[ ="]{name}([/ "]|$)""", words) for name in names):
                run_with_their_inputs([line], waiting)
        if is_line:
            run_briefly(text)


def run_briefly(line):
    words = [CHEAPER.get(word, word) for word in line]
    words += [more for key in SHRINK.keys() & set(words) for more in SHRINK[key]]
    if words[0] in ("train", "prepare", "synthesize", "ablate"):
        has_own_model = any(word.startswith(("model=", "init=")) for word in words)
        words += BRIEF if any(word.startswith("init=") for word in words) else SMALL
        words += [] if has_own_model else NARROW
        words += ["split.train=0.7"] if "data=bosphorus" in words else []
    if NEEDS_HARDWARE & set(words):  # Only their settings can be checked.
        words = [word for word in words if word != "-m"] + ["--cfg", "all"]
    command(*words)


def run_python(code):
    names = {}
    for block in code:
        exec(block, names)
    return names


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
    neutral = read_scan(next(sets.mesh.parent.glob("*NE00*.wrl")))
    trimesh.Trimesh(neutral.vertices, neutral.triangles).export("rest.obj")
    Path("data/scans.csv").write_text("\n".join(rows))


def test_every_documented_command_runs(documented_files):
    lines = commands(PAGES)
    assert len(lines) > 20
    run_with_their_inputs(lines, list(lines))
    names = run_python(blocks(PAGES, "python"))
    assert names["verdict"].emotion
    assert abs(names["standard"][30]).max() < 3
    assert "model.kernel\\_size=7" in Path("table2.tex").read_text("utf-8")


def test_what_the_docs_of_0_2_0_showed_still_runs(documented_files):
    """The lines that today's docs repeat are run only if another reads their files."""
    lines, code = commands(OLD_PAGES), blocks(OLD_PAGES, "python")
    assert len(lines) > 20
    today = commands(PAGES)
    run_with_their_inputs([*(line for line in lines if line not in today), *code], lines)
    names = run_python(code)
    assert names["verdict"].emotion
    assert (names["images"].shape, names["energies"].shape) == ((1, 3, 224, 224), (2, 2))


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

"""The examples, and the pages that a newcomer follows from top to bottom."""

import re
import runpy
import shlex
import sys
from functools import partial
from pathlib import Path

import pytest

import fer3dnet
from fer3dnet.datasets import Demo
from tests.helpers import BRIEF, PROJECT, command, read_csv, read_json, refusal

EXAMPLES = PROJECT / "examples"
PEOPLE = 6  # The fewest that can be split.
# What makes a documented command tiny, if it holds the key.
SHRINK = {
    "data=demo": [f"data.simulated_subjects={PEOPLE}"],
    "cross=demo": ["cross.simulated_subjects=1"],
    "model.hidden=32": [f"data.simulated_subjects={PEOPLE}"],
}


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    """Let each test import a `mine` of its own, from its working folder."""
    monkeypatch.syspath_prepend(Path.cwd())
    sys.modules.pop("mine", None)
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def own_scans():
    """The files that the pages speak of."""
    example("own_dataset.py")["write_pretend_study"](Path("study"), PEOPLE)
    names = {"neutral": "neutral", "smile": "happy", "wince": "pain"}
    rows = [(path, *path.stem.split("-")) for path in sorted(Path("study").iterdir())]
    lines = [f"{path},{person},{names[label]}" for path, person, label in rows]
    Path("scans.csv").write_text("\n".join(["file,subject,label", *lines]))
    scans = {record.label: record for record in Demo(simulated_subjects=1).records()}
    for name, label in (("scan.obj", "happiness"), ("rest.obj", "neutral")):
        scan = scans[label].read()
        points = (f"v {x} {y} {z}\n" for x, y, z in scan.vertices)
        corners = (f"f {a} {b} {c}\n" for a, b, c in scan.triangles + 1)
        Path(name).write_text("".join([*points, *corners]))


def example(file, name=None):
    return runpy.run_path(str(EXAMPLES / file), run_name=name)


def run_page(page):
    """Write the blocks that name a file, then run the others. Returns Python's variables."""
    text = (PROJECT / "docs" / page).read_text("utf-8")
    steps, names = [], {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.S):
        if named := re.match(r"# (\S+\.(py|yaml))\n", block):
            (path := Path(named[1])).parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(block)
        elif language == "python":
            block = block.replace("max_steps=300", "max_steps=4, accelerator='cpu'")
            steps.append(partial(exec, block.replace("subjects=40", f"subjects={PEOPLE}"), names))
        elif language == "sh":
            lines = map(shlex.split, block.replace("\\\n", " ").splitlines())
            steps += [partial(run_briefly, words[1:]) for words in lines if words[0] == "fer3dnet"]
    for step in steps:
        step()
    return names


def run_briefly(words):
    if words[0] == "train":
        words += [more for key in SHRINK.keys() & set(words) for more in SHRINK[key]]
        words[1:1] = BRIEF  # First, so that a line's own logger stands.
    command(*words)


def test_the_plain_loop_learns():
    main = example("plain_pytorch.py")["main"]
    assert main(PEOPLE, epochs=2, steps=10) > 2 / 7


def test_an_own_model_and_loss_train_through_hydra(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "own_model")
    line = [*SHRINK["data=demo"], *BRIEF, "run_dir=run"]
    monkeypatch.setattr(sys, "argv", ["train.py", *line])
    example("own_model/train.py", "__main__")
    recogniser = fer3dnet.load_model("run", trust="mine.Tiny")
    assert type(recogniser.model).__module__ == "mine"
    assert recogniser.provenance["config"]["loss"] == {"_target_": "mine.FocalLoss", "gamma": 2}


def test_an_own_dataset_gives_a_checkpoint_of_its_own_classes(capsys):
    example("own_dataset.py")["main"](PEOPLE, steps=4, out=Path("out"))
    assert fer3dnet.load_model("out/study.ckpt").classes == ("neutral", "smile", "wince")
    assert re.search(r"-smile.npy shows: (neutral|smile|wince)", capsys.readouterr().out)


def test_the_page_on_extending(own_scans):
    names = run_page("extending.md")
    assert names["verdict"].emotion in ("neutral", "smile", "wince")
    assert "val/loss" in read_csv("runs/all/csv/version_0/metrics.csv")[0]
    assert read_json("runs/tuned/metrics.json")["classes"] == ["neutral", "happiness", "pain"]
    assert "--trust mine.Tiny" in refusal("predict", "runs/tiny", "scan.obj")


def test_the_tutorial(own_scans):
    run_page("tutorial.md")
    assert len(read_csv("verdicts.csv")) == len(read_csv("demo.csv")) == 25
    assert read_json("runs/mine/split.json") == read_json("runs/scratch/split.json")


def test_the_python_reference(own_scans):
    names = run_page("python.md")
    assert names["verdict"].referenced
    assert len(names["features"]) == 2
    assert "test/balanced_accuracy" in names["scores"]
    assert names["images"].shape == (1, 3, 224, 224)
    assert fer3dnet.load_model("demo.ckpt").classes == names["data"].classes


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

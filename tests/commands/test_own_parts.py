"""A user's own parts, through `--config-dir`, and the trust that their checkpoints need."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch

from fer3dnet import ExpressionTask, InputError, load_model
from tests.helpers import BRIEF, command, read_csv, read_json, refusal

OWN = ["--config-dir", "conf"]
CONFIGS = {
    "data": "{_target_: mine.Lab, folder: '???'}",
    "render": "{_target_: mine.Depths}",
    "synthesis": "{_target_: mine.Pairs}",
    "transforms": "{_target_: mine.jitter, _partial_: true, std: 0.1}",
    "model": "{_target_: mine.Tiny, activation: {_target_: torch.nn.Tanh}}",
    "loss": "{_target_: mine.Weighted}",
    "optimizer": "{_target_: mine.Descent, lr: 0.05}",
    "scheduler": "{_target_: mine.linear}",
}
TRUSTED = ["mine.Depths", "mine.Tiny", "torch.nn.Tanh"]


@pytest.fixture(autouse=True)
def conf(own_module):
    for group, text in CONFIGS.items():
        Path("conf", group).mkdir(parents=True)
        Path("conf", group, "mine.yaml").write_text(text)


@pytest.fixture
def own_run(sets, shared):
    """A run of every own part at once. Afterwards, it is as if `mine` had never been imported."""

    def make(folder):
        line = [*(f"{group}=mine" for group in CONFIGS), f"data.folder='{sets.studio}'"]
        command("train", *OWN, *line, *BRIEF, "trainer.max_steps=20", f"run_dir={folder}")
        assert set(CONFIGS) == sys.modules.pop("mine").USED
        Path("imported").unlink()

    return shared("own", make)


def test_all_own_parts_learn_together(own_run):
    metrics = read_json(own_run / "metrics.json")
    assert metrics["classes"] == ["calm", "startled"]
    assert metrics["train"]["skipped"] == {"of no interest": 40}
    assert metrics["test"]["accuracy"] > 0.8


@pytest.mark.parametrize("groups", [("render", "loss"), ("synthesis", "optimizer", "model")])
def test_own_parts_train_beside_ours(sets, groups, capsys):
    line = [*sets.data, *(f"{group}=mine" for group in groups), "data.only=[neutral,happy]"]
    command("train", *OWN, *line, *BRIEF, "run_dir=out")
    assert set(groups) == sys.modules["mine"].USED
    assert read_json("out/metrics.json")["test"]["count"] == 6
    for edit in ("", "EDITED = True"):
        Path("mine.py").write_text(Path("mine.py").read_text() + edit)
        command("train", *OWN, *line, *BRIEF, "run_dir=out")
        assert ("results from other code" in capsys.readouterr().err) == bool(edit)


@pytest.mark.parametrize(
    "words", [["predict"], ["render", "-o", "out", "--checkpoint"]], ids=["predict", "render"]
)
def test_a_refusal_runs_nothing_and_what_it_says_to_type_works(own_run, sets, words):
    message = refusal(*words, own_run, sets.mesh)
    assert not Path("imported").exists()
    typed = shlex.split(re.search("add (--trust .*?) to predict", message)[1])
    assert typed[1::2] == TRUSTED
    assert "would run torch.nn.Tanh," in refusal(*words, own_run, sets.mesh, *typed[:4])
    assert not Path("imported").exists()
    command(*words, own_run, sets.mesh, *typed)
    assert Path("imported").exists()


def test_every_other_way_to_open_a_checkpoint_asks_for_trust(own_run, sets):
    lines = [
        ["export", own_run, "-o", "model.onnx"],
        ["evaluate", f"checkpoint={own_run}"],
        ["train", *sets.data, *BRIEF, f"init={own_run}"],
        ["baseline", *sets.data, f"baseline.network={own_run}"],
    ]
    for line in lines:
        assert f"'trust=[{','.join(TRUSTED)}]'" in refusal(*line)
    with pytest.raises(InputError, match=re.escape(f"trust={TRUSTED} in Python")):
        load_model(own_run)
    assert not Path("imported").exists()
    assert load_model(own_run, trust=TRUSTED).predict(sets.mesh)[0].emotion == "startled"
    command(*lines[2], f"trust=[{','.join(TRUSTED)}]", "data.only=[neutral,happy]", "run_dir=out")
    assert read_json("out/metrics.json")["classes"] == ["neutral", "happiness"]


def test_a_dataset_that_a_checkpoint_names_needs_trust_too(own_run):
    line = ["evaluate", f"checkpoint={own_run}", "run_dir=out"]
    assert "'trust=[mine.Lab]'" in refusal(*line, f"trust=[{','.join(TRUSTED)}]")
    assert "data" not in sys.modules["mine"].USED
    command(*line, f"trust=[{','.join(TRUSTED)},mine.Lab]")
    assert read_csv("out/predictions.csv") == read_csv(own_run / "predictions.csv")


SPRING = {"_target_": "os.mkdir", "_args_": ["sprung"]}


@pytest.mark.parametrize(
    "change",
    [
        SPRING,
        {"hidden": SPRING},
        {"hidden": [{"deep": (SPRING,)}]},
        {"_args_": [SPRING]},
        {"_target_": "fer3dnet.models.vgg.torch.load", "f": "other.ckpt"},
        {"_target_": "fer3dnet.models.vgg:torch.load", "f": "other.ckpt"},
        {"_target_": "fer3dnet.models.vgg.torch.os.mkdir", "_args_": ["sprung"]},
        {"_target_": "fer3dnet.models.vgg.nn.Linear"},
        {"_target_": "fer3dnet.models.layers.image_shape"},
        {"_target_": "fer3dnet.core.cache.Cache", "folder": "sprung"},
        {"_target_": "fer3dnet.models_of_mine.Tiny"},
        {"_target_": "mine.Tiny; rm -rf ~"},
        {"_target_": ["os.mkdir"]},
    ],
    ids=range(13),
)
@pytest.mark.parametrize("place", ["model", "encoder", "data"])
def test_no_stored_config_passes_for_our_own_code(robust_run, place, change):
    content = torch.load(robust_run / "best.ckpt", weights_only=True)
    section = content["fer3dnet"]
    (section["provenance"]["config"] if place == "data" else section)[place] |= change
    torch.save(content, "other.ckpt")
    message = refusal("evaluate", "checkpoint=other.ckpt")
    assert re.search("other.ckpt: (opening it would run|it names .* no class)", message)
    assert not {"sprung", "imported"} & {path.name for path in Path().iterdir()}


def test_a_stored_config_is_never_interpolated(robust_run, monkeypatch):
    monkeypatch.setenv("UNITS", "32")
    content = torch.load(robust_run / "best.ckpt", weights_only=True)
    content["fer3dnet"]["model"]["hidden"] = "${oc.env:UNITS}"
    torch.save(content, "other.ckpt")
    with pytest.raises(InputError, match="model.hidden=.*valid integer"):
        load_model("other.ckpt")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model._target_=mine.Unsaveable", "state_dict holds Python objects"),
        ("model._target_=mine.Forgetful", "could not be reloaded.*parameters or buffers"),
        ("model._target_=mine.Regressor", r"must map .* to \(2, 7\) logits"),
        ("model._target_=mine.Absent", "mine.Absent cannot be imported"),
        ("+model.depth=3", "mine.Tiny cannot be built.*depth"),
        ("model._target_=mine.Pairs", "model: mine.Pairs is no torch.nn.*Module"),
        ("+optimizer.betaz=3", "optimizer: .*betaz"),
        ("+scheduler.length=3", "scheduler: .*length"),
    ],
)
def test_a_part_that_could_not_serve_fails_before_training(sets, monkeypatch, override, cause):
    monkeypatch.setattr(ExpressionTask, "training_step", lambda *_: pytest.fail("it trained"))
    Path("conf/model/bare.yaml").write_text("_target_: mine.Tiny")
    line = [*sets.data, *BRIEF, "synthesis.vertices=1200", "render.size=32", "model=bare"]
    assert re.search(cause, refusal("train", *OWN, *line, override))


@pytest.mark.parametrize("group", ["data", "render", "synthesis"])
def test_a_class_of_the_wrong_kind_is_refused(sets, group):
    Path("conf", group, "odd.yaml").write_text("_target_: collections.Counter")
    assert f"{group}: collections.Counter is no " in refusal("train", *OWN, f"{group}=odd")


def test_a_file_in_the_working_folder_never_stands_in_for_a_library(sets):
    shutil.copy("mine.py", "colorsys.py")
    sys.modules.pop("colorsys", None)
    assert "cannot be imported" in refusal("train", *sets.robust, "model._target_=colorsys.Tiny")
    assert not Path("imported").exists()

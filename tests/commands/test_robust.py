from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image

import fer3dnet
from fer3dnet.models import Backbone
from tests.helpers import SMALL, command, read_csv, read_json, refusal, same_weights


def test_the_default_recipe_learns_from_few_people():
    demo = ["data.simulated_subjects=24", "trainer.max_steps=200", "logger=none"]
    command("train", *demo, "run_dir=out")
    assert read_json("out/metrics.json")["test"]["balanced_accuracy"] > 0.6


def test_only_training_subjects_are_mixed_and_no_landmark_file_is_read(
    sets, trained_on, monkeypatch
):
    monkeypatch.setattr("fer3dnet.scans.read.LANDMARK_FORMATS", {".bnd": None})
    command("train", *sets.robust, "cache_dir=cache", "run_dir=out")
    (faces,) = trained_on
    assert set(faces.real.subjects) == set(read_json("out/split.json")["train"])
    assert len(list(Path("cache/rescans").iterdir())) == len(faces.real.values) == 28


def test_workers_and_the_cache_leave_the_weights_as_they_are(sets, robust_run, monkeypatch):
    monkeypatch.delattr("fer3dnet.datasets.registrar.register")
    monkeypatch.delattr("fer3dnet.training.rescan.register_at")
    command("train", *sets.robust, "trainer.max_steps=60", "training.workers=1", "run_dir=out")
    assert same_weights("out/last.ckpt", robust_run / "last.ckpt")
    assert same_weights("out/best.ckpt", robust_run / "last.ckpt")


def test_the_temperature_changes_the_confidence_and_not_the_verdict(sets, robust_run):
    line = [*sets.robust, "trainer.max_steps=60", "training.calibrate=false"]
    command("train", *line, "run_dir=plain")
    plain, calibrated = (fer3dnet.load_model(run) for run in ("plain", robust_run))
    temperature = calibrated.description.temperature
    assert plain.description.temperature == 1 != temperature
    before, after = (
        np.log([*m.predict(sets.grid)[0].probabilities.values()]) for m in (plain, calibrated)
    )
    assert np.diff(after) == pytest.approx(np.diff(before) / temperature, abs=1e-3)


def test_render_writes_the_maps_that_the_network_is_given(sets, robust_run):
    command("render", sets.grid, "--checkpoint", robust_run, "-o", "out")
    model, maps = fer3dnet.load_model(robust_run), np.load(*Path("out").glob("*.npy"))
    expected = list(model.predict(sets.grid)[0].probabilities.values())
    assert model.classify([maps])[0] == pytest.approx(expected, abs=1e-5)
    assert Image.open(*Path("out").glob("*.png")).size == (7 * 32, 32)
    assert "--rgb" in refusal("render", sets.grid, "--checkpoint", robust_run, "-o", "out", "--rgb")


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_a_backbone_trains_and_opens_without_a_download(sets, library, monkeypatch):
    asked, create = [], timm.create_model
    monkeypatch.setattr(
        timm,
        "create_model",
        lambda name, pretrained, **more: asked.append(pretrained) or create(name, False, **more),
    )
    name = {"timm": "test_resnet.r160_in1k", "torchvision": "shufflenet_v2_x0_5"}[library]
    line = [*sets.data, *SMALL, f"model={library}", f"model.name={name}", "model.pixels=32"]
    command("train", *line, "run_dir=out")
    assert any(asked) == (library == "timm")
    asked.clear()
    assert fer3dnet.load_model("out").predict(sets.grid)[0].emotion
    assert not any(asked)


def test_torchvision_weights_fill_all_but_the_last_layer(monkeypatch):
    published = torchvision.models.resnet18().state_dict()
    monkeypatch.setattr(
        torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: published
    )
    mixed, widened = (
        Backbone((7, 16, 8), 6, "torchvision", "resnet18", pixels=32, channels=channels).body
        for channels in ("mixed", "all")
    )
    assert torch.equal(mixed.conv1.weight, published["conv1.weight"])
    assert torch.equal(widened.layer4[1].conv2.weight, published["layer4.1.conv2.weight"])
    assert (widened.conv1.weight.shape[1], widened.fc.out_features) == (7, 6)


def test_a_checkpoint_cannot_name_a_model_on_a_hub(robust_run, sets):
    content = torch.load(robust_run / "best.ckpt", weights_only=True)
    model = {"_target_": "fer3dnet.models.backbone.Backbone", "name": "hf-hub:some/one"}
    content["fer3dnet"]["model"] = model
    torch.save(content, "other.ckpt")
    assert "should match pattern" in refusal("predict", "other.ckpt", sets.grid)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("synthesis.share=0.2", "choose another with synthesis=NAME or recipe=NAME"),
        ("split=synthetic", "split=synthetic divides a list of trios; give recipe=paper"),
        ("training.loss=binary", "needs training.label_smoothing=0"),
        ("render.size=33", "render.size=33: Input should be a multiple of 2"),
        ("model=vgg", "render.size must be at least 64"),
        ("model=torchvision model.name=resnet19", "torchvision cannot supply resnet19"),
    ],
)
def test_settings_that_do_not_fit_the_recipe_are_refused(sets, overrides, cause):
    assert cause in refusal("train", *sets.data, *SMALL, *overrides.split())


def test_wide_mixing_can_be_rendered_from_the_front(sets):
    command("train", *sets.robust, "render=physical", "run_dir=out")
    assert fer3dnet.load_model("out").encoder.angles == "seamless"


def test_ablate_writes_a_row_for_each_step_even_if_one_fails(sets, monkeypatch):
    monkeypatch.delattr(timm, "create_model")
    line = [*sets.data, *SMALL, "seed=0", "run_dir=out"]
    assert "timm cannot supply vit" in refusal("ablate", *line)
    assert "its own recipe" in refusal("ablate", "recipe=paper")
    assert "train ablation=" in refusal("ablate", "--cfg", "job")
    command("compare", "out", "-o", "table.csv")
    names = [row["Method"] for row in read_csv("table.csv")]
    assert (len(names), names[0], names[-1]) == (
        10,
        "Real scans only",
        "Robust, with a neutral reference",
    )
    assert all(name in Path("out/ablation.md").read_text("utf-8") for name in names)

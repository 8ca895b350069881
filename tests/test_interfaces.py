"""One test for each interface, over every implementation that conf/ names."""

import inspect
import pickle
import pkgutil
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import hydra
import numpy as np
import pytest
import torch
import yaml
from omegaconf import OmegaConf
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from fer3dnet import ExpressionTask, FaceDataModule, SyntheticFaces, load_model, read_scan
from fer3dnet.align.register import register
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import classes_among
from fer3dnet.core.parts import TARGET, build, config_of, factory, targets_in
from fer3dnet.datasets import BU3DFE, SplitSettings
from fer3dnet.encoders import FrontalImages, TemplateMaps, Vertices
from fer3dnet.synthesis import RealFaces, TrioMeans, WideMixing
from tests.helpers import BRIEF, PROJECT, SMALL, command, read_json, refusal

PACKAGES = {
    "data": "datasets",
    "render": "encoders",
    "synthesis": "synthesis",
    "transforms": "transforms",
    "model": "models",
}


def choices(group, variants=True):
    """A variant changes some settings of another file, which its defaults list names."""
    files = {p.stem: yaml.safe_load(p.read_text()) for p in PROJECT.glob(f"conf/{group}/*.yaml")}
    return sorted(k for k, v in files.items() if v and (variants or "defaults" not in v))


@cache
def composed(*overrides):
    with hydra.initialize_config_module("fer3dnet.conf", version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("train", overrides), resolve=True)


def config(group, choice, **changes):
    """Return a choice's config, without the settings that it holds for other groups."""
    stated = composed(f"{group}={choice}")[group]
    elsewhere = {"render": ("rescans", "noise"), "synthesis": ("vertices",)}.get(group, ())
    kept = {name: value for name, value in stated.items() if name not in elsewhere}
    return kept | {name: value for name, value in changes.items() if name in stated}


TRANSFORMS = config("transforms", "default")
EVERY_PART = {
    **{f"{g}={c}": config(g, c) for g in PACKAGES if g != "transforms" for c in choices(g, False)},
    **{f"transforms.{name}": each for name, each in TRANSFORMS.items()},
}


@pytest.mark.parametrize("name", EVERY_PART)
def test_a_files_settings_are_its_constructors_defaults(name):
    stated = {key: value for key, value in EVERY_PART[name].items() if value != "???"}
    cls = pkgutil.resolve_name(stated.pop(TARGET))
    defaults = {key: each.default for key, each in inspect.signature(cls).parameters.items()}
    for key, value in stated.items():
        default = getattr(defaults[key], "default", defaults[key])
        assert value == (list(default) if isinstance(default, tuple) else default), key


@pytest.mark.parametrize("group", PACKAGES)
def test_every_implementation_has_a_file_and_is_exported(group):
    package = import_module(f"fer3dnet.{PACKAGES[group]}")
    named = targets_in([each for name, each in EVERY_PART.items() if name.startswith(group)])
    interfaces = {"Dataset", "Record", "SplitSettings", "Encoder", "Mixer", "Transform"}
    assert {target.rpartition(".")[2] for target in named} == set(package.__all__) - interfaces


def test_pythons_defaults_are_the_default_recipes(sets):
    stated, data = composed(), FaceDataModule(BU3DFE(sets.studio))
    training, task = stated["training"], ExpressionTask(torch.nn.Identity())
    assert (
        config_of(data.encoder)
        == config("render", "maps")
        == {name: stated["render"][name] for name in config_of(data.encoder)}
    )
    assert config_of(data.mixer)[TARGET] == stated["synthesis"][TARGET]
    assert [config_of(each)[TARGET] for each in data.transforms] == [*targets_in(TRANSFORMS)]
    assert (data.batch_size, data.epoch_steps) == (training["batch_size"], training["epoch_steps"])
    assert data.protocol == SplitSettings(**stated["split"])
    assert task.optimizer.keywords == factory(stated["optimizer"], "optimizer").keywords
    assert task.loss.label_smoothing == training["label_smoothing"]
    assert inspect.signature(task.scheduler).parameters["warm_up"].default == training["warm_up"]
    assert task.calibrate == training["calibrate"]


def root_of(choice, sets):
    """Lay two scans of one person out as a kind of set does."""
    if choice in ("bu3dfe", "bosphorus"):
        return {"bu3dfe": sets.mesh, "bosphorus": sets.grid}[choice].parent
    for number, code in enumerate(("NE", "SU")):
        scan = next(sets.mesh.parent.glob(f"*_{code}*.wrl"))
        names = {"bu4dfe": f"F001/Surprise/{number:03d}.wrl"}
        (path := Path("set", names.get(choice, f"{code}/ann.wrl"))).parent.mkdir(0o777, True, True)
        path.write_bytes(scan.read_bytes())
    Path("list.csv").write_text("file,label\nset/NE/ann.wrl,calm\nset/SU/ann.wrl,pain")
    return "list.csv" if choice == "manifest" else "set"


@pytest.mark.parametrize("choice", choices("data"))
def test_a_dataset_lists_labelled_scans_that_can_be_read(sets, choice):
    stated = config("data", choice, simulated_subjects=2)
    if stated.get("root") == "???":
        stated["root"] = str(root_of(choice, sets))
    dataset = build(stated, "data")
    index, again = (each.index(Cache()) for each in (dataset, build(config_of(dataset), "data")))
    assert index.records == again.records
    assert dataset.classes == classes_among(record.label for record in index.records)
    assert len(dataset.classes) > 1
    one, other = pickle.loads(pickle.dumps(index.records[:2]))
    assert one.path.is_absolute()
    assert one.digest(Cache()) == index.records[0].digest(Cache()) != other.digest(Cache())
    assert len(one.read().vertices) > 1000
    kept = build(stated | {"only": [dataset.classes[1]]}, "data")
    assert kept.classes == dataset.classes[1:2]


@pytest.fixture(scope="module")
def surfaces(sets):
    return [register(read_scan(path)) for path in (sets.mesh, sets.grid)]


@pytest.mark.parametrize("choice", choices("render"))
def test_an_encoder_gives_what_it_says(surfaces, choice):
    stated = config("render", choice, size=32, vertices=1200)
    encoder = build(stated, "render")
    fields = np.array([encoder.fields(surface) for surface in surfaces], np.float32)
    finished = encoder.finish(torch.from_numpy(fields)).numpy()
    encoded = np.array([encoder.encode(surface) for surface in surfaces])
    assert finished.shape == encoded.shape == (2, *encoder.shape) == (2, *encoder.input_shape)
    assert encoded.dtype == finished.dtype == np.float32
    # An evaluated scan must look to the model as it would in training.
    assert np.abs(finished - encoded).mean() < 0.6 * np.abs(encoded[0] - encoded[1]).mean()
    assert encoder.layout.places.shape == (*fields.shape[2:], 2)
    for picture in encoder.preview(encoded[0]).values():
        assert picture.ndim == 2
        assert 0 <= picture.min() < picture.max() <= 1
    vertices, triangles = encoder.mesh(fields[0])
    assert 100 < np.ptp(vertices[triangles, 0]) < 180

    twins = build(config_of(encoder), "render"), pickle.loads(pickle.dumps(encoder))
    assert {twin.fingerprint for twin in twins} == {encoder.fingerprint}
    assert build(stated | {"vertices": 1000}, "render").fingerprint != encoder.fingerprint
    referenced = build(stated | {"reference": "neutral"}, "render")
    alone, joined = referenced.model_input(encoded[0]), referenced.model_input(*encoded)
    assert alone.shape == joined.shape == referenced.input_shape
    assert not np.allclose(alone, joined)


@pytest.fixture(scope="module")
def coloured(sets):
    """Real faces with every kind of channel, and their encoder."""
    encoder = TemplateMaps(32, texture=True, vertices=1200)
    data = FaceDataModule(BU3DFE(sets.studio, only=["neutral", "fear", "happy"]), encoder=encoder)
    index = data.sets.data.of_subjects(data.split.train)
    return data.store.training_faces(index, data.classes)[0], encoder


def assert_a_sample_is_the_same_in_any_batch(faces):
    whole = faces.batch(np.arange(300))
    for some in ([7], [299, 7, 7, 0], range(1, 300, 13)):
        part = faces.batch(np.array(some))
        for key in whole:
            torch.testing.assert_close(part[key], whole[key][list(some)], atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(pickle.loads(pickle.dumps(faces))[7]["input"], faces[7]["input"])
    assert whole["input"].isfinite().all()
    return whole


@pytest.mark.parametrize("choice", choices("synthesis"))
def test_a_mixer_gives_repeatable_faces_of_the_asked_classes(coloured, choice):
    (real, encoder), mixer = coloured, build(config("synthesis", choice), "synthesis")
    before, faces = real.values.clone(), SyntheticFaces(real, encoder, mixer, length=300)
    batch = assert_a_sample_is_the_same_in_any_batch(faces)
    assert batch["label"].bincount().tolist() == [100] * 3
    assert torch.equal(torch.tensor(real.labels)[batch["sources"][:, 0]], batch["label"])
    theirs = torch.stack([real.values[real.labels == label].mean(0) for label in range(3)])
    ours = torch.stack([batch["input"][label::3].mean(0) for label in range(3)])
    assert torch.cdist(ours.flatten(1), theirs.flatten(1)).argmin(0).tolist() == [0, 1, 2]
    assert not batch["input"].numpy()[..., ~encoder.layout.shown].any()
    other = SyntheticFaces(real, encoder, mixer, length=300, seed=1).batch(np.arange(300))
    assert not torch.equal(other["input"], batch["input"])
    faces.mixed(np.arange(9))["input"].zero_()  # As a transform may.
    assert torch.equal(real.values, before)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_changes_the_skin_repeatably_and_nothing_else(coloured, name):
    (real, encoder), transform = coloured, build(TRANSFORMS[name], "transforms")
    plain = SyntheticFaces(real, encoder, RealFaces(), length=300).batch(np.arange(300))
    faces = SyntheticFaces(real, encoder, RealFaces(), [transform], length=300)
    batch = assert_a_sample_is_the_same_in_any_batch(faces)
    assert torch.equal(batch["sources"], plain["sources"])
    assert torch.equal(batch["label"], plain["label"])
    change = batch["input"] - plain["input"]
    assert change.flatten(1).any(1).all()
    assert change.std() < real.values.std()
    assert not change.numpy()[..., ~encoder.layout.shown].any()


def every_step(coloured, mixer, referenced, *more):
    real, encoder = coloured
    steps = [*(build(each, "transforms") for each in TRANSFORMS.values()), *more]
    encoder = replace(encoder, reference="neutral") if referenced else encoder
    references = real.values.roll(1, 0) if referenced else None
    return SyntheticFaces(real, encoder, mixer, steps, length=300, references=references)


@pytest.mark.parametrize("referenced", [False, True])
def test_a_sample_of_the_whole_recipe_is_the_same_in_any_batch(coloured, referenced):
    assert_a_sample_is_the_same_in_any_batch(every_step(coloured, WideMixing(), referenced))


def batch_on_a_fake_gpu(faces, monkeypatch):
    """Fit and mix on tensors that have a device but no values, for which 1 stands in."""
    monkeypatch.setattr(FakeTensor, "item", lambda _: 1.0)
    monkeypatch.setattr(torch.Tensor, "__deepcopy__", lambda tensor, _: tensor.clone())
    with FakeTensorMode(allow_non_fake_inputs=True):
        return faces.to(torch.device("cuda", 0)).batch(np.arange(40))


@pytest.mark.parametrize("referenced", [False, True])
@pytest.mark.parametrize("choice", choices("synthesis"))
def test_fitting_and_mixing_stay_on_a_gpu(coloured, monkeypatch, choice, referenced):
    faces = every_step(coloured, build(config("synthesis", choice), "synthesis"), referenced)
    batch = batch_on_a_fake_gpu(faces, monkeypatch)
    assert {tensor.device.type for tensor in batch.values()} == {"cuda"}
    assert batch["input"].shape == (40, *faces.encoder.input_shape)


def test_meshes_are_rendered_on_the_gpu_that_mixed_them(sets, monkeypatch):
    def render(meshes):
        assert (meshes.is_cuda, meshes.is_contiguous(), meshes.shape) == (True, True, (40, 1200, 3))
        return meshes.new_empty(40, 3, 32, 32)

    monkeypatch.setattr(FrontalImages, "_cuda_renderer", staticmethod(render))
    encoder = FrontalImages(32, on_gpu=True, vertices=1200)
    data = FaceDataModule(BU3DFE(sets.studio), encoder=encoder, mixer=TrioMeans())
    assert batch_on_a_fake_gpu(data.train_dataset, monkeypatch)["input"].is_cuda


def test_the_fake_gpu_notices_a_tensor_that_is_left_behind(coloured, monkeypatch):
    def forgetful(batch):
        return batch | {"input": batch["input"] + torch.ones(16)}

    with pytest.raises(RuntimeError, match="different devices|same device"):
        batch_on_a_fake_gpu(every_step(coloured, RealFaces(), False, forgetful), monkeypatch)


@pytest.mark.parametrize("choice", choices("model"))
def test_a_model_gives_logits_learns_and_is_built_again(choice):
    torch.manual_seed(0)
    stated, sizes = config("model", choice, pretrained=False, pixels=32), (5, 64, 32)
    model, inputs = build(stated, "model", input_shape=sizes, num_classes=3), torch.randn(4, *sizes)
    torch.nn.functional.cross_entropy(model(inputs), torch.arange(4) % 3).backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())
    twin = build(config_of(model), "model")
    twin.load_state_dict(model.state_dict())
    logits = model.eval()(inputs)
    assert logits.shape == (4, 3)
    assert torch.equal(twin.eval()(inputs), logits)
    torch.testing.assert_close(model(inputs[:1]), logits[:1], atol=1e-4, rtol=1e-4)


def assert_the_loss_fell():
    curve = torch.load("out/last.ckpt")["history"][0]["train/loss"]
    assert np.mean(curve[-5:]) < 0.95 * curve[0]


@pytest.mark.parametrize("choice", choices("optimizer"))
def test_an_optimiser_follows_the_schedule(sets, choice):
    few = ["data.only=[neutral,happy]", "trainer.max_steps=20", "training.learning_rate=0.05"]
    command("train", *sets.robust, *few, f"optimizer={choice}", "run_dir=out")
    (group,) = torch.load("out/last.ckpt")["optimizer_states"][0]["param_groups"]
    assert (group["initial_lr"], group["lr"]) == (0.05, pytest.approx(0))
    assert_the_loss_fell()


@pytest.mark.parametrize("mixer", choices("synthesis"))
@pytest.mark.parametrize("encoder", choices("render", variants=False))
def test_every_encoder_trains_with_every_mixer(sets, encoder, mixer):
    size = SMALL if "size" in config("render", encoder) else ["synthesis.vertices=1200", *BRIEF]
    line = [*sets.data, f"render={encoder}", f"synthesis={mixer}", "model=mlp", *size]
    command("train", *line, "data.only=[neutral,surprise]", "trainer.max_steps=20", "run_dir=out")
    assert read_json("out/metrics.json")["test"]["count"] == 6
    assert_the_loss_fell()


@pytest.mark.parametrize("model", sorted({*choices("model")} - {"mlp"}))
def test_a_network_for_images_refuses_vertices_with_the_reason(sets, model):
    message = refusal("train", *sets.data, "render=vertices", f"model={model}", *BRIEF)
    assert f"gives the shape {Vertices().shape}; model=mlp takes any shape" in message


def test_a_recogniser_on_another_device_can_be_fine_tuned_from(sets):
    start = load_model(device="meta")
    data = FaceDataModule(BU3DFE(sets.studio, only=["neutral", "happy"]), init=start.description)
    assert next(iter(data.val_dataloader()))["input"].isfinite().all()

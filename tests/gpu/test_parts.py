"""The parts of `make test-gpu`. Under `make test` they run on the CPU, at the smallest size."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from numba import config

from fer3dnet import FaceDataModule, bending_energies, load_model, register_scan
from fer3dnet.datasets import BU3DFE
from fer3dnet.encoders import FrontalImages, TemplateMaps
from fer3dnet.synthesis import TrioMeans, WideMixing
from tests.helpers import NARROW, command, finish, read_csv, read_json, same_weights, start

DEVICE = os.environ.get("FER3DNET_TEST_DEVICE", "cpu")
ON_GPU = DEVICE == "cuda"

COARSE = ["synthesis.vertices=1200", "render.size=32"]
SMALL = [*COARSE, *NARROW]
SIZED = ["size=full"] if ON_GPU else [*SMALL, "training.batch_size=14"]
STEPS = ["training.batch_size=28", "training.epoch_steps=15", "trainer.max_steps=30"]
BRIEFLY = ["training.batch_size=14", "trainer.max_steps=4"]
REPEATABLE = "trainer.deterministic=true"
# On a CPU, Lightning would take 16-mixed for bfloat16.
FP16 = (
    ["trainer.precision=16-mixed"]
    if ON_GPU
    else [
        "trainer.precision=null",
        "+trainer.plugins={_target_:pytorch_lightning.plugins.MixedPrecision,"
        "precision:16-mixed,device:cpu}",
    ]
)


@pytest.fixture(autouse=True)
def probe_and_global_settings(empty_working_folder):
    shutil.copy(Path(__file__).with_name("probe.py"), ".")
    with patch.dict(os.environ):
        yield
    torch.use_deterministic_algorithms(False)
    torch.set_float32_matmul_precision("highest")


@pytest.fixture
def line(sets):
    probe = "+trainer.callbacks={_target_:probe.Probe}"
    return ["train", *sets.data, "logger=none", f"trainer.accelerator={DEVICE}", probe]


def finished(folder="out", device=DEVICE):
    """Return what the probe saw of a run, which must have trained on the device and scored."""
    facts = SimpleNamespace(**read_json(Path(folder, "probe.json")))
    assert read_json(Path(folder, "run.json"))["status"] == "finished"
    assert facts.device == device
    assert np.isfinite(facts.losses).all()
    return facts


def assert_the_loss_fell(facts):
    assert np.mean(facts.losses[-5:]) < 0.95 * np.mean(facts.losses[:5])


@pytest.fixture
def assert_learns_as_the_cpu_does(line, shared):
    plain = [*line, *SMALL, *STEPS, "trainer.accelerator=cpu", "trainer.precision=32-true"]

    def check(facts):  # Only now, since a CPU run hides the GPU, and torch may remember that.
        cpu = finished(shared("float32", lambda out: command(*plain, f"run_dir={out}")), "cpu")
        assert_the_loss_fell(cpu)
        assert np.abs(np.subtract(facts.losses, cpu.losses)).max() < 0.1 * np.ptp(cpu.losses)

    return check


def assert_resumes_to_the_same_weights(line):
    command(*line, REPEATABLE, "run_dir=out")
    Path("interrupt").touch()
    with pytest.raises(SystemExit, match="130"):
        command(*line, REPEATABLE, "run_dir=stopped")
    command(*line, REPEATABLE, "run_dir=stopped")
    assert len(finished("stopped").losses) == len(finished().losses) / 2
    assert same_weights("out/last.ckpt", "stopped/last.ckpt")


def assert_the_cpu_predicts_what_was_scored(folder="out"):
    """A young network hardly tells faces apart, so TF32 can cost 5% of what it does tell."""
    model = load_model(folder, "cpu")
    rows = [row for row in read_csv(Path(folder, "predictions.csv")) if row["part"] == "test"][:7]
    found = [model.predict(row["file"], row["reference"] or None)[0] for row in rows]
    cpu = np.array([[each.probabilities[name] for name in model.classes] for each in found])
    scored = np.array([[float(row[name]) for name in model.classes] for row in rows])
    assert np.abs(scored - cpu).max() < 0.25 * np.ptp(cpu, axis=0).max()


def test_the_device_works():
    ones = torch.ones(8, 8, device=DEVICE)
    assert (ones @ ones).sum().item() == 8**3


def test_compile(line, assert_learns_as_the_cpu_does):
    # Building C++ would take the CPU a minute, so it runs the traced graphs as they are.
    with torch.compiler.set_stance(force_backend=None if ON_GPU else "aot_eager"):
        command(*line, *SMALL, *STEPS, "training.compile=true", "run_dir=out")
    assert finished().compiled
    assert_learns_as_the_cpu_does(finished())


@pytest.mark.parametrize("recipe", ["paper", "robust"])
def test_train_score_and_resume(line, recipe):
    steps = ["training.epoch_steps=4", "trainer.max_steps=8"]
    assert_resumes_to_the_same_weights([*line, f"recipe={recipe}", *SIZED, *steps])
    assert finished().mixed_on == {"paper": "cpu", "robust": DEVICE}[recipe]
    assert_the_cpu_predicts_what_was_scored()
    command("evaluate", "checkpoint=out", "run_dir=again")
    own, again = (read_json(f"{folder}/metrics.json")["test"] for folder in ("out", "again"))
    assert own["count"] == again["count"] == 21
    assert own["confusion"] == again["confusion"]


@pytest.mark.parametrize("recipe", ["paper", "robust"])
def test_batches_agree(sets, recipe):
    def faces():
        vertices = 15_000 if ON_GPU else 1200
        if recipe == "paper":
            encoder = FrontalImages(224 if ON_GPU else 32, on_gpu=True, vertices=vertices)
        else:
            size = 96 if ON_GPU else 32
            encoder = TemplateMaps(size, texture=True, reference="neutral", vertices=vertices)
        mixer = TrioMeans() if recipe == "paper" else WideMixing()
        return FaceDataModule(BU3DFE(sets.studio), encoder=encoder, mixer=mixer).train_dataset

    ours = faces().to(torch.device(DEVICE)).batch(np.arange(20, 60), standardised=False)
    cpu = {name: each[20:] for name, each in faces().batch(np.arange(60), False).items()}
    assert {each.device.type for each in ours.values()} == {DEVICE}
    assert torch.equal(ours["label"].cpu(), cpu["label"])
    assert torch.equal(ours["sources"].cpu(), cpu["sources"])
    # Of a face and not of a pixel, since rounding decides what a pixel on an outline shows.
    gaps = (ours["input"].cpu() - cpu["input"]).abs().flatten(1).mean(1)
    assert gaps.max() < 0.01 * cpu["input"].std(0).mean()


def test_energies_agree(sets):
    paths = sorted(sets.studio.rglob("*HA03*.wrl"))[:3]
    faces = np.array(
        [register_scan(p, vertices=15_000 if ON_GPU else 1100).vertices for p in paths]
    )
    cpu = bending_energies(faces, device="cpu")
    torch.set_float32_matmul_precision("high")  # As Lightning advises, which turns TF32 on.
    for copies in (1, 30):  # Many faces are solved in another way.
        found = bending_energies(np.tile(faces[::-1], (copies, 1, 1)), device=DEVICE)
        assert np.allclose(found[2::-1, 2::-1], cpu, 2e-3)
    few = faces[:, ::16]
    exact = bending_energies(few, neighbours=few.shape[1], device="cpu")
    assert np.allclose(bending_energies(few, "dense", device=DEVICE), exact, 2e-3)


def test_bf16(line, assert_learns_as_the_cpu_does):
    command(*line, *SMALL, *STEPS, "trainer.precision=bf16-mixed", "run_dir=out")
    assert finished().dtype == "bfloat16"
    assert_learns_as_the_cpu_does(finished())


def test_fp16(line, assert_learns_as_the_cpu_does):
    assert_resumes_to_the_same_weights([*line, *SMALL, *STEPS, *FP16])
    assert finished().dtype == "float16"
    assert_learns_as_the_cpu_does(finished())


def test_ddp(line):
    network = ["model=timm", "model.name=test_efficientnet", "model.pretrained=false"]
    finish(start(*line, *COARSE, *STEPS, *network, "trainer=ddp", "run_dir=out"))
    assert finished().distributed
    assert_the_loss_fell(finished())


def test_folds_side_by_side(line):
    command(*line, *SMALL, *BRIEFLY, "split=kfold", "split.folds=2", "jobs=2", "run_dir=out")
    assert os.getpid() not in {finished(f"out/fold-00{number}").process for number in (0, 1)}
    assert read_json("out/metrics.json")["test"]["count"] == 56


def test_a_sweep(line, assert_learns_as_the_cpu_does):
    command(*line, *SMALL, *STEPS, "model.kernel_size=5,3", "run_dir=out", "-m")
    first, second = (finished(f"out/model.kernel_size-{size}") for size in (5, 3))
    assert first.losses != second.losses
    assert_learns_as_the_cpu_does(second)


def test_init_builtin(line):
    command(*line, *BRIEFLY, "init=builtin", "run_dir=out")
    pairs = zip(*(load_model(x, "cpu").model.parameters() for x in ("builtin", "out")), strict=True)
    assert 0 < max((old - new).abs().max() for old, new in pairs) < 0.003
    assert finished().losses[0] < np.log(7)
    assert_the_cpu_predicts_what_was_scored()


def test_a_reference_with_colour(line):
    both = ["render.reference=neutral", "render.texture=true"]
    command(*line, *SMALL, *STEPS, *both, "training.learning_rate=0.01", "run_dir=out")
    assert_the_loss_fell(finished())
    assert read_json("out/metrics.json")["test"]["referenced"] == 18
    assert_the_cpu_predicts_what_was_scored()


def test_a_backbone(line):
    network = ["model=vit", "model.pretrained=false", "model.stage=0", "model.pixels=40"]
    command(*line, *COARSE, *STEPS, *network, "run_dir=out")
    assert_the_loss_fell(finished())
    assert_the_cpu_predicts_what_was_scored()


@pytest.mark.parametrize("variant", ["robust", "paper", "paper, render_on_gpu"])
def test_speed(line, variant, monkeypatch, record_property):
    recipe, _, on_gpu = variant.partition(", ")
    if on_gpu and not ON_GPU:  # Passes the check alone. tests/raster simulates the kernel.
        monkeypatch.setattr(config, "ENABLE_CUDASIM", True)
    more = ["training.render_on_gpu=true"] * bool(on_gpu) + ["trainer=gpu"] * ON_GPU
    steps = f"trainer.max_steps={400 if ON_GPU else 4}"
    command(*line, f"recipe={recipe}", *SIZED, steps, *more, "run_dir=out")
    facts = finished()
    assert facts.mixed_on == ("cpu" if variant == "paper" else DEVICE)
    record_property("faces a second", round(facts.timed_faces / facts.timed_seconds))

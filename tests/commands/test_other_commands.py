import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import fer3dnet
from fer3dnet.align.register import register
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.encoders import TemplateMaps
from tests.helpers import SMALL, command, finish, read_csv, read_json, refusal, start

HOSTILE = "=1+1<script>.wrl"


def chances(row):
    return [float(row[emotion]) for emotion in EMOTIONS]


def test_predict_and_evaluate_agree_and_need_only_the_checkpoint(any_run, sets, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    shutil.copy(any_run / "best.ckpt", "model.ckpt")
    command("predict", "model.ckpt", sets.field, "-o", "out.csv")
    command("evaluate", "checkpoint=model.ckpt", *sets.cross, "run_dir=scored")
    predicted = {row["file"]: row for row in read_csv("out.csv")}
    assert list(predicted[str(sets.grid)]) == ["file", "emotion", *EMOTIONS, "error", "quality"]
    evaluated = read_csv("scored/predictions.csv")
    assert len(evaluated) == len(predicted)
    for row in evaluated:
        assert chances(row) == pytest.approx(chances(predicted[row["file"]]), abs=1e-5)


def test_evaluate_alone_repeats_the_runs_own_scores(any_run):
    command("evaluate", f"checkpoint={any_run}", "run_dir=out")
    before, after = read_json(any_run / "metrics.json"), read_json("out/metrics.json")
    for part in ("val", "test", "cross"):
        assert before[part] | {"skipped": {}} == after[part] | {"skipped": {}}


def test_evaluate_never_tests_on_people_it_was_trained_on(run, sets):
    command(
        "evaluate",
        f"checkpoint={run}",
        "cross=bu3dfe",
        f"cross.root={sets.studio}",
        "eval.landmarks=dataset",
        "run_dir=out",
    )
    assert {row["subject"] for row in read_csv("out/predictions.csv")} == set(
        read_json(run / "split.json")["test"]
    )
    assert read_json("out/metrics.json")["landmarks"] == "dataset"


def test_evaluate_scores_namesakes_in_another_set(run):
    command("simulate", "other", "--studio", 2, "--field", 0, "--seed", 5)
    command("evaluate", f"checkpoint={run}", "data=bu3dfe", "data.root=other/studio", "run_dir=out")
    metrics = read_json("out/metrics.json")
    assert (metrics["test"]["count"], "val" in metrics) == (26, False)


def test_a_bad_scan_is_listed_and_the_rest_of_the_batch_is_done(run, sets):
    Path("cut.bnt").write_bytes(sets.grid.read_bytes()[:1000])
    shutil.copy(sets.mesh, HOSTILE)
    message = refusal("predict", run, "cut.bnt", HOSTILE, "gone.obj", "-o", "out.csv")
    assert "2 of 3 scans" in message
    assert "cut.bnt: the file is cut short" in message
    cut, good, gone = read_csv("out.csv")
    assert (cut["emotion"], cut["neutral"], good["error"]) == ("", "", "")
    assert "No such file" in gone["error"]
    assert good["file"] == f"'{HOSTILE}"
    assert sum(chances(good)) == pytest.approx(1, abs=1e-4)


def test_an_output_that_could_be_a_scan_is_refused(run, sets):
    assert "ends in .csv" in refusal("predict", run, sets.grid, "-o", sets.mesh)


def test_the_python_interface_takes_scans_paths_and_arrays(run, sets):
    model, scan = fer3dnet.load_model(run / "best.ckpt"), fer3dnet.read_scan(sets.grid)
    from_scan, from_path, from_cloud, bad = model.predict(
        [scan, sets.grid, scan.vertices, np.eye(3)]
    )
    assert from_path.probabilities == pytest.approx(from_scan.probabilities, abs=1e-5)
    assert from_cloud.emotion == model.predict(fer3dnet.Scan(scan.vertices))[0].emotion is not None
    assert (bad.emotion, bad.error) == (None, "it is not a face scan: it has only 3 points")
    assert [prediction.emotion for prediction in model.predict(scan)] == [from_scan.emotion]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content.update(extra=Trap()), "Python objects"),
        (lambda content: content.pop("fer3dnet"), "not a fer3dnet checkpoint"),
        (lambda content: content["fer3dnet"].update(format_version=99), "newer fer3dnet"),
    ],
)
def test_a_foreign_checkpoint_is_refused_and_runs_nothing(run, sets, change, cause):
    change(content := torch.load(run / "best.ckpt", weights_only=True))
    torch.save(content, "other.ckpt")
    assert cause in refusal("predict", "other.ckpt", sets.grid)
    assert not Path("sprung").exists()


def test_onnx_runtime_agrees_with_torch(any_run):
    command("export", any_run, "-o", "model.onnx")
    settings = read_json("model.onnx.json")
    size, halved = settings["render"]["size"], "Maps" in settings["render"]["_target_"]
    shape = 5, len(settings["channels"]), size, size // (1 + halved)
    images = np.random.default_rng(0).random(shape, np.float32)
    (exported,) = onnxruntime.InferenceSession("model.onnx").run(None, {"images": images})
    expected = fer3dnet.load_model(any_run, "cpu").probabilities(5, images.__getitem__)
    assert np.abs(exported - expected).max() < 1e-4
    assert b"site-packages" not in Path("model.onnx").read_bytes()


def test_render_centres_the_nose_and_keeps_namesakes_apart(sets):
    Path("other").mkdir()
    shutil.copy(sets.grid, twin := Path("other", sets.grid.name))
    command("render", sets.grid, twin, sets.mesh, "-o", "out", "--size", "100")
    assert len(pictures := list(Path("out").iterdir())) == 3
    for picture in pictures:
        depth = np.array(Image.open(picture))[:, :100]
        assert np.abs(np.argwhere(depth == 255).mean(0) - 49.5).max() < 2
        assert depth[45, 50] > depth[55, 50]  # Upright, a nose falls away faster below its tip.


def test_inspect_pictures_a_scan(sets):
    command("inspect", sets.mesh)
    assert Image.open(f"{sets.mesh.stem}.inspect.png").width > 800


def test_pages_list_duplicates_and_failures_and_keep_names_as_text(sets, run):
    for name in (f"happy/{HOSTILE}", "sad/copy.wrl", "fear/<b>cut.wrl"):
        Path("set", name).parent.mkdir(parents=True)
        Path("set", name).write_bytes(sets.mesh.read_bytes()[: 999 if "cut" in name else None])
    command("inspect", "set", "-o", "page.html")
    shutil.copy(sets.grid, "set/happy/<b>.bnt")
    command("evaluate", f"checkpoint={run}", "cross=folder", "cross.root=set", "run_dir=out")
    page, report = (Path(name).read_text("utf-8") for name in ("page.html", "out/report.html"))
    assert "=1+1&lt;script&gt;.wrl" in page.partition("The same content")[2].partition("<h2>")[0]
    for text in (page, report):
        assert "&lt;b&gt;cut.wrl</code>: the file is cut short" in text
        assert "<script>" not in text


def test_simulate_is_seeded_and_overwrites_nothing():
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        command("simulate", name, "--studio", 1, "--field", 1, "--seed", seed)
    a, b, c = (
        [path.read_bytes() for path in sorted(Path(n).rglob("*.[wb][rn][lt]"))] for n in "abc"
    )
    assert a == b != c
    assert len(list(Path("a/studio/F0001").glob("*.wrl"))) == 25
    assert "already exists" in refusal("simulate", "a")


def test_simulate_takes_another_head_model(real_data):
    command(
        "simulate",
        "out",
        "--studio",
        0,
        "--field",
        1,
        "--head-model",
        real_data / "ict_facekit.npz",
    )
    command("render", "out", "-o", "pictures")
    assert len(list(Path("pictures").iterdir())) == len(list(Path("out").rglob("*.bnt"))) > 3


@pytest.mark.parametrize("kind", ["png", "mesh"])
def test_synthesize_writes_shards_and_a_manifest_and_resumes(sets, kind, capsys):
    line = ["synthesize", *sets.tiny, f"output.format={kind}", "output.shard_size=5", "run_dir=out"]
    command(*line)
    assert "14 faces take about" in capsys.readouterr().err
    rows, shards = read_csv("out/manifest.csv"), sorted(Path("out").glob("*.tar"))
    assert (len(rows), len(shards)) == (14, 3)
    assert {row[f"subject_{n}"] for row in rows for n in (1, 2, 3)} == set(
        read_json("out/split.json")["train"]
    )
    with tarfile.open(Path("out", rows[0]["shard"])) as archive:
        members = {
            m.name.removeprefix(rows[0]["key"]): archive.extractfile(m).read() for m in archive
        }
    assert EMOTIONS[int(members[".cls"])] == rows[0]["emotion"]
    if kind == "png":
        assert np.array(Image.open(io.BytesIO(members[".png"]))).shape == (32, 32, 3)
    else:
        Path("face.ply").write_bytes(members[".ply"])
        assert fer3dnet.read_scan("face.ply").vertices.shape == (1200, 3)
    lost, stamp = shards[1].read_bytes(), shards[0].stat().st_mtime_ns
    shards[1].unlink()
    command(*line)
    assert (shards[1].read_bytes(), shards[0].stat().st_mtime_ns) == (lost, stamp)


@pytest.mark.parametrize(
    ("overrides", "suffix", "shape"),
    [
        ("recipe=robust", ".npy", (7, 32, 16)),
        ("recipe=robust output.format=png", ".png", (32, 7 * 32)),
        ("recipe=robust output.format=mesh", ".ply", (1200, 3)),
        ("recipe=robust synthesis=real transforms=none", ".npy", (7, 32, 16)),
        ("recipe=paper synthesis=wide", ".png", (32, 32, 3)),
    ],
)
def test_synthesize_exports_any_recipe_and_names_each_faces_sources(sets, overrides, suffix, shape):
    line = [*sets.data, *SMALL, *overrides.split(), "output.count=14", "run_dir=out"]
    command("synthesize", *line)
    rows, trained = read_csv("out/manifest.csv"), read_json("out/split.json")["train"]
    assert Counter(row["emotion"] for row in rows) == dict.fromkeys(EMOTIONS, 2)
    for row in rows:
        sources = [sets.studio / name for name in row["sources"].split(";")]
        assert all(path.exists() and path.parent.name in trained for path in sources)
        assert sources[0].name[6:8] == row["emotion"][:2].upper()
    with tarfile.open(Path("out", row["shard"])) as archive:
        Path(name := f"face{suffix}").write_bytes(archive.extractfile(row["key"] + suffix).read())
    read = {".npy": np.load, ".png": Image.open, ".ply": lambda f: fer3dnet.read_scan(f).vertices}
    assert np.shape(face := read[suffix](name)) == shape
    if "synthesis=real" in overrides:
        encoder = TemplateMaps(32, vertices=1200)
        assert face == pytest.approx(
            encoder.encode(register(fer3dnet.read_scan(*sources))), abs=0.05
        )


def test_exported_meshes_are_the_faces_of_the_exported_images(sets):
    for kind in ("png", "mesh"):
        command("synthesize", *sets.tiny, f"output.format={kind}", f"run_dir={kind}")
    assert read_csv("png/manifest.csv") == read_csv("mesh/manifest.csv")


def test_the_landmark_network_adapts_to_a_users_scheme(sets):
    shutil.copytree(sets.studio / "F0001", "set")
    for path in Path("set").glob("*.bnd"):  # This lab marks the brows 5 mm higher.
        rows = np.loadtxt(path)
        rows[16:36, 2] += 5
        np.savetxt(path, rows)
    command("train-landmarks", "set", "-o", "ours.npz", "--steps", 25)
    scan = fer3dnet.read_scan(sets.mesh)
    rise = (fer3dnet.find_landmarks(scan, "ours.npz") - fer3dnet.find_landmarks(scan))[:, 1]
    assert rise[17:27].mean() > 2 > np.abs(rise[36:]).mean()


def test_help_imports_no_torch_and_geometry_no_framework():
    def imported(code):
        script = f"import sys, atexit; atexit.register(lambda: print(*sys.modules)); {code}"
        return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    for words in (["--help"], ["train", "--help"]):
        assert not imported(f"from fer3dnet.cli.main import main; main({words})") & {
            "torch",
            "numba",
        }
    geometry = ", ".join({*fer3dnet.__all__} - {"ExpressionTask", "FaceDataModule"})
    assert not imported(f"from fer3dnet import {geometry}") & {
        "pytorch_lightning",
        "hydra",
        "wandb",
    }


def test_later_processes_compile_and_prepare_nothing_again(sets, monkeypatch):
    line = [*sets.tiny, "data.only=[neutral,happy]"]
    command("train", *line, "cache_dir=first")
    shutil.copytree("first", "second")
    for path in sorted(Path("second").rglob("surfaces/*"))[::2]:  # So that it registers too.
        path.unlink()
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    output = finish(start("train", *line, "cache_dir=second"))
    assert "data loaded" in output
    assert "data saved" not in output
    for kind in ("surfaces", "energies"):
        assert sorted(os.listdir(f"first/{kind}")) == sorted(os.listdir(f"second/{kind}"))  # noqa: PTH208

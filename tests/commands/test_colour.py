"""`render.texture=true`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from fer3dnet import Scan, find_landmarks, load_model, read_scan
from tests.helpers import NARROW, SMALL, command, read_csv, read_json, refusal


def test_a_class_that_differs_only_in_colour_is_learnt(sets):
    rng = np.random.default_rng(0)
    for path in sorted(sets.studio.rglob("*NE00*.wrl")):
        scan, skin = read_scan(path), rng.uniform(0.5, 1) * np.array([0.9, 0.7, 0.6])
        cheeks = find_landmarks(scan)[[[36, 48], [45, 54]]].mean(1)
        flush = np.exp(-np.sum((scan.vertices[:, None] - cheeks) ** 2, 2) / 500).sum(1)
        for label, strength in (("pale", 0), ("flushed", 0.4)):
            shade = rng.normal(1, 0.02, (len(flush), 1))
            colours = skin * shade * (1 - strength * np.outer(flush, [0, 1, 1]))
            mesh = trimesh.Trimesh(scan.vertices, scan.triangles, process=False)
            mesh.visual.vertex_colors = (255 * colours).astype(np.uint8)
            Path("set", label).mkdir(parents=True, exist_ok=True)
            mesh.export(f"set/{label}/{path.parent.name}.ply")
    data = ["data=folder", "data.root=set", r"data.subject_pattern=^\w+", "render.texture=true"]
    command("train", *data, *NARROW, *SMALL, "trainer.max_steps=100", "run_dir=out")
    assert read_json("out/metrics.json")["test"]["accuracy"] == 1

    row = next(row for row in read_csv("out/predictions.csv") if row["part"] == "test")
    scan = read_scan(row["file"])  # Without its colour, which `predict` fetches.
    coloured, plain = load_model("out").predict([scan, Scan(scan.vertices, scan.triangles)])
    assert coloured.probabilities["pale"] == pytest.approx(float(row["pale"]), abs=1e-5)
    assert plain.emotion
    assert plain.probabilities != coloured.probabilities


def test_scans_without_colour_are_counted_and_a_new_picture_makes_another_run(sets, capsys):
    shutil.copytree(sets.studio, "set", ignore=shutil.ignore_patterns("F0004*.bmp"))
    line = [*sets.robust, "data.root=set", "data.only=[neutral,surprise]", "render.texture=true"]
    command("train", *line, "trainer.max_steps=40", "run_dir=out")
    metrics, tested = read_json("out/metrics.json"), read_json("out/split.json")["test"]
    assert (metrics["train"]["count"], metrics["test"]["failed"]) == (8, 0)
    assert sum(metrics[part]["without_colour"] for part in ("train", "val", "test")) == 2
    for picture in Path("set").rglob("*.bmp"):
        if picture.parent.name in tested:
            picture.unlink()
    command("evaluate", "checkpoint=out", "run_dir=plain")
    assert read_json("plain/metrics.json")["test"]["accuracy"] > 0.8
    command("compare", "plain")
    shown = capsys.readouterr().out
    assert "6 WITHOUT COLOUR" in shown
    assert "6 answers without colour" in shown
    assert "6 WITHOUT COLOUR" in Path("plain/report.html").read_text("utf-8")
    Image.new("RGB", (8, 8), "red").save(next(Path("set").rglob("*SU03*.bmp")))
    assert "differs in textures" in refusal("train", *line, "trainer.max_steps=40", "run_dir=out")


def test_colour_is_not_learnt_from_scans_that_have_none(sets):
    shutil.copytree(sets.studio, "set", ignore=shutil.ignore_patterns("*.bmp"))
    line = [*sets.robust, "data.root=set", "data.only=[neutral,surprise]", "render.texture=true"]
    assert "no training scan has any" in refusal("train", *line)

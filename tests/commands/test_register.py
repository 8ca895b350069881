"""`fer3dnet register`, and scans that must not end a batch."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fer3dnet import load_model, read_scan, register_scan
from fer3dnet.align import search
from fer3dnet.align.detector import Detector
from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.core.cache import Cache
from fer3dnet.core.mesh import transformed
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.registrar import Registrar
from fer3dnet.pretrain.detector_examples import detector_examples, detector_loss
from fer3dnet.pretrain.loop import drawn_examples, fit_network
from fer3dnet.raster.zbuffer import draw_depth
from fer3dnet.scans.ply import format_ply
from tests.faces import miss_mm, scanned
from tests.helpers import command, read_csv, read_json, refusal


def write_scan(path, scan, unit=1):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(format_ply(scan.vertices / unit, scan.triangles))


def test_each_scan_gets_the_template_in_its_own_frame_and_under_its_own_name():
    smile, turned = scanned("happiness"), scanned("neutral", seed=1, degrees=(0, 45, 0))
    write_scan("scans/ann/take.ply", smile, unit=1000)
    write_scan("scans/bob/take.ply", turned)
    Path("scans/bob/empty.obj").touch()
    assert "empty.obj" in refusal("register", "scans", "-o", "out", "--vertices", 2000)

    meshes = [read_scan(f"out/{name}/take.ply") for name in ("ann", "bob")]
    ann, bob = (read_json(f"out/{name}/take.json") for name in ("ann", "bob"))
    assert np.array_equal(meshes[0].triangles, meshes[1].triangles)
    assert miss_mm(1000 * meshes[0].vertices[:68], smile.landmarks) < 2
    assert miss_mm(np.array(bob["landmarks"]), turned.landmarks) < 2
    standard = transformed(np.array(ann["landmarks"]), np.array(ann["transform"]))
    assert standard[30] == pytest.approx([0, 0, 0], abs=2.5)
    assert standard[45] - standard[36] == pytest.approx([89, 0, 0], abs=9)
    assert len(ann["unseen"]) < 200 < len(bob["unseen"]) < 1000
    assert bob["quality"] < ann["quality"]
    assert 0 < ann["residual_mm"] < 0.3

    face = register_scan("scans/ann/take.ply", 2000)
    assert face.vertices == pytest.approx(meshes[0].vertices, abs=1e-6)


def test_results_replace_only_results_and_are_not_registered_again():
    write_scan("scans/a.ply", scanned("neutral"))
    original = Path("scans/a.ply").read_bytes()
    assert "would be replaced" in refusal("register", "scans", "-o", "scans")
    assert Path("scans/a.ply").read_bytes() == original
    for _ in range(2):
        command("register", "scans", "-o", "scans/out", "--vertices", 1000)
    assert sorted(path.name for path in Path("scans/out").rglob("*")) == ["a.json", "a.ply"]


def test_a_depth_image_is_registered_again_when_its_camera_changes():
    scan = scanned("neutral")
    away = 600 - scan.vertices[:, 2:]
    pixels = np.c_[scan.vertices[:, :2] * [500, -500] / away + 120, -away].astype("f4")
    depth = np.nan_to_num(-draw_depth(pixels, scan.triangles, 240, 240), nan=1500)
    Image.fromarray(depth.round().astype("u2")).save("a.png")
    tips = []
    for centre in (120, 100):
        camera = {
            "width": 240,
            "height": 240,
            "intrinsic_matrix": [500, 0, 0, 0, 500, 0, centre, 120, 1],
        }
        Path("a.json").write_text(json.dumps(camera))
        tips.append(
            Registrar(load_landmark_net(), Cache())(
                Record(Path("a.png"), "a", "neutral")
            ).placement[:3, 3]
        )
    assert tips[0] == pytest.approx((scan.landmarks[30] - [0, 0, 600]) * [1, -1, -1], abs=3)
    assert tips[1][0] - tips[0][0] == pytest.approx(24, abs=2)


def test_no_damaged_scan_ends_a_batch(sets, robust_run, monkeypatch):
    """From bytes to verdicts."""
    monkeypatch.setattr(search, "MOST_CELLS", 100_000)
    scan, rng = scanned("happiness", step_mm=2.5), np.random.default_rng(0)
    cloud, mesh = (
        format_ply(scan.vertices, triangles) for triangles in (scan.triangles[:0], scan.triangles)
    )
    Path("scans").mkdir()
    for number, content in enumerate([cloud] * 6 + [mesh] * 3 + [sets.grid.read_bytes()] * 3):
        start, size = rng.integers(300, 12 * len(scan.vertices)), rng.choice([512, 512, 20_000])
        suffix = ".ply" if content.startswith(b"ply") else ".bnt"
        damaged = content[:start] + rng.bytes(size) + content[start + size :]
        Path(f"scans/{number:02d}{suffix}").write_bytes(damaged[: len(content)])
    for power in (300, 30, 8, -30, -320):
        np.savetxt(f"scans/all{power}.xyz", scan.vertices * 10.0**power)
        np.savetxt(f"scans/some{power}.xyz", np.r_[scan.vertices, scan.vertices[:50] * 10.0**power])
    shutil.copy(sets.mesh, "scans/whole.wrl")

    assert "scans could not be used" in refusal("predict", robust_run, "scans", "-o", "out.csv")
    rows = {Path(row["file"]).stem: row for row in read_csv("out.csv")}
    assert len(rows) == 23
    assert list(rows["whole"])[-2:] == ["error", "quality"]
    for row in rows.values():
        assert bool(row["error"]) != bool(row["emotion"])
        assert row["error"] or (
            0 <= float(row[row["emotion"]]) <= 1 and 0 < float(row["quality"]) <= 1
        )
    assert not any(rows[name]["error"] for name in ("whole", "some300", "some30", "all-30"))
    assert sum(not rows[f"{number:02d}"]["error"] for number in range(6)) >= 3


def test_the_detector_learns_from_its_examples():
    torch.manual_seed(0)
    examples = [view for views in drawn_examples(detector_examples, 2, 0) for view in views]
    batch, network = (
        [torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)],
        Detector(),
    )
    before = detector_loss(network, batch, False)[1]
    fit_network(network, detector_loss, examples, 20, 0.03, 0)
    assert detector_loss(network.train(), batch, False)[1] < 0.7 * before


def test_predict_tells_a_frame_from_a_batch_of_clouds(robust_run):
    scan, model = scanned("happiness"), load_model(robust_run)
    y, x = np.mgrid[-110:110:0.7, -110:110:0.7]
    depth = draw_depth(
        ((scan.vertices + [110, 110, 0]) / [0.7, 0.7, 1]).astype("f4"), scan.triangles, *x.shape
    )
    (framed,) = model.predict(np.dstack([x, y, depth]))
    clouds = model.predict(np.array([scan.vertices] * 2))
    assert [each.emotion for each in clouds] == [framed.emotion] * 2
    assert framed.quality > 0.9

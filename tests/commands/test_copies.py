"""A scan is known by its geometry, whatever file holds it."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fer3dnet import FaceDataModule, read_scan
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.datasets import Manifest, SplitSettings
from fer3dnet.scans.ply import format_ply
from tests.commands.test_people_and_labels import scan, write_manifest
from tests.helpers import BRIEF, TINY, command, read_csv, read_json, refusal

BASELINE = ["baseline", "baseline.descriptors=[meshhog]", "baseline.landmarks=geometric"]
TURN = Rotation.from_euler("xy", [90, 25], degrees=True).as_matrix()


def write_copy(source, target):
    """Convert a scan as other programs do, to the format that the target's name asks for."""
    mesh, target = read_scan(source), Path(target)
    points, triangles = (mesh.vertices - mesh.vertices.mean(0)) @ TURN, mesh.triangles
    match target.suffix:
        case ".gz":
            target.write_bytes(gzip.compress(source.read_bytes(), 1))
        case ".ply":
            target.write_bytes(format_ply(points / 1000, triangles))
        case ".xyz":
            np.savetxt(target, np.random.default_rng(0).permutation(points) / 1000, "%.6f")
        case ".obj":
            with target.open("w") as file:
                np.savetxt(file, np.r_[points + [0, 0, 1200], [[0, 0, 1000]]], "v %g %g %g")
                np.savetxt(file, triangles + 1, "f %d %d %d")
        case ".stl":
            facets = np.zeros(len(triangles), "3f4, (3,3)f4, u2")
            facets["f1"] = points[triangles].round(3)
            target.write_bytes(bytes(80) + np.uint32(len(facets)).tobytes() + facets.tobytes())
    return target.name


def copies(sets, suffix=".ply", codes=(("HA", "happy"),)):
    """List some of everyone's scans, in new files and under new names."""
    return [
        (write_copy(scan(sets, name, code), f"{code}{name}{suffix}"), f"x{name}", label)
        for name in sorted(folder.name for folder in sets.studio.glob("[FM]0*"))
        for code, label in codes
    ]


def scored_people(folder, part):
    rows = read_csv(f"{folder}/predictions.csv")
    return {row["subject"].removeprefix("x") for row in rows if row["part"] == part}


@pytest.mark.parametrize("suffix", [".wrl.gz", ".ply", ".xyz", ".obj", ".stl"])
def test_a_converted_copy_is_not_scored_as_unseen(sets, run, suffix):
    Path("broken.ply").write_text("ply")
    write_manifest("list.csv", [*copies(sets, suffix), ("broken.ply", "ann", "happy")])
    command("evaluate", f"checkpoint={run}", "cross=manifest", "cross.root=list.csv", "run_dir=out")
    assert scored_people("out", "cross") == {"ann", *read_json(run / "split.json")["test"]}
    assert read_json("out/metrics.json")["cross"]["failed"] == 1


def test_a_range_grid_is_known_as_a_mesh_and_cannot_be_pooled_with_it(sets):
    write_manifest("list.csv", [(write_copy(sets.grid, "a.ply"), "ann", "neutral")])
    line = ["data=bosphorus", f"data.root={sets.field}", "+data@pool.b=manifest"]
    assert "both hold ann" in refusal("train", *line, "pool.b.root=list.csv", *TINY)


@pytest.mark.parametrize(
    "line",
    [
        ["train", *TINY],
        BASELINE,
    ],
)
def test_copies_are_left_out_of_cross(sets, line):
    write_manifest("list.csv", copies(sets))
    command(*line, *sets.data, "cross=manifest", "cross.root=list.csv", "run_dir=out")
    assert scored_people("out", "cross") == {*read_json("out/split.json")["test"]}


def test_a_network_that_has_seen_copies_of_the_test_scans_cannot_help_a_baseline(sets, run):
    write_manifest("list.csv", copies(sets, codes=[(name[:2].upper(), name) for name in EMOTIONS]))
    line = ["data=manifest", "data.root=list.csv", "split.seed=1", f"baseline.network={run}"]
    assert "of the test subjects" in refusal(*BASELINE, *line)


def test_fine_tuning_remembers_the_scans_of_its_start(sets, robust_run):
    write_manifest("list.csv", copies(sets))
    line = ["data=bosphorus", f"data.root={sets.field}", "cross=manifest", "cross.root=list.csv"]
    command("train", f"init={robust_run}", *line, *BRIEF, "run_dir=out")
    assert scored_people("out", "cross") == {*read_json(robust_run / "split.json")["test"]}


def test_a_scan_listed_under_two_subjects_is_not_on_both_sides(sets):
    rows = copies(sets, codes=[("HA", "happy"), ("SU", "surprise")])
    rows.append((write_copy(scan(sets, "F0001", "HA"), "again.stl"), "twin", "happy"))
    names = sorted({subject for _, subject, _ in rows} - {"twin"})
    split = {"train": names[:6], "val": names[6:7], "test": ["twin", names[7]]}
    Path("split.json").write_text(json.dumps(split))
    protocol = SplitSettings(kind="file", path="split.json")
    data = FaceDataModule(Manifest(write_manifest("list.csv", rows)), split=protocol)
    assert {record.subject for record in data.cases("test")["test"].records} == {names[7]}

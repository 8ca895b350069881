"""No command replaces anything but its own results, and no result becomes a scan."""

import cProfile
import io
import json
import pstats
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fer3dnet import InputError, load_model, read_scan
from fer3dnet.datasets import Folder
from fer3dnet.scans.ply import format_ply
from tests.faces import scanned
from tests.helpers import BRIEF, command, read_csv, read_json, refusal

BATCHES = {"register": "out/smile.json", "render": "out/smile.channels.png"}


def write(name, content=None, emotion="happiness"):
    if content is None:
        scan = scanned(emotion, step_mm=2.5)
        content = format_ply(scan.vertices, scan.triangles)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def files(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def harmless_refusal(*line):
    before = files()
    message = refusal(*line)
    assert files() == before
    return message


def without_note(picture):
    """Make a picture what 0.4.0 wrote."""
    start, comment, rest = Path(picture).read_bytes().partition(b"tEXtComment")
    if comment:
        write(picture, start[:-4] + rest[int.from_bytes(start[-4:]) - len("Comment") + 4 :])


@pytest.mark.parametrize("out", ["a.png", "new/../a.png", "link/a.png", "a.color.png", "skin.png"])
def test_inspect_spares_a_depth_image_by_any_name_and_other_pictures(sets, out):
    Image.fromarray(np.full((4, 4), 500, np.uint16)).save("a.png")
    for name in ("a.color.png", "skin.png"):
        Image.new("RGB", (4, 4), "red").save(name)
    Path("link").symlink_to(".")
    for scan in (sets.mesh, "a.png"):
        assert "would be replaced" in harmless_refusal("inspect", scan, "-o", out)


@pytest.mark.parametrize(
    ("line", "name", "content"),
    [
        ("predict SCAN -o scans.csv", "scans.csv", b"file,emotion,subject\r\na.ply,fear,ann\r\n"),
        ("predict SCAN -o a.csv", "a.csv", b"file,emotion,Subject,fear,anger,error,quality\r\n"),
        ("compare RUN -o scans.csv", "scans.csv", b"file,subject,label\n"),
        ("compare RUN -o a.md", "a.md", b"| Method | Dataset | Expressions |\n\nWe found that\n"),
        ("compare RUN -o paper.tex", "paper.tex", b"\\documentclass{article}\n"),
        ("export RUN -o theirs.onnx", "theirs.onnx", b"\x08\x0a\x12\x07pytorch"),
        ("export RUN -o a.onnx", "a.onnx.json", b'{"notes": 1}'),
        ("inspect PERSON -o index.html", "index.html", b"<!doctype html>\n<p>Our lab"),
        ("train-landmarks --steps 1 -o head.npz", "head.npz", b"PK\5\6" + bytes(18)),
        ("render SCAN -o .", "STEM.channels.png", b"not ours"),
        ("register SCAN -o .", "STEM.json", b'{"intrinsic_matrix": []}'),
    ],
)
def test_no_command_replaces_a_users_file(sets, run, line, name, content):
    write(name := name.replace("STEM", sets.mesh.stem), content)
    paths = {"SCAN": sets.mesh, "PERSON": sets.mesh.parent, "RUN": run}
    message = harmless_refusal(*(paths.get(word, word) for word in line.split()))
    assert f"{name}: it would be replaced" in message


@pytest.mark.parametrize(
    "line",
    [
        "predict RUN set -o out.csv",
        "compare RUN -o out.csv",
        "compare RUN -o out.md",
        "compare RUN -o out.tex",
        "export RUN -o out.onnx",
        "inspect set",
        "inspect set/happy/a.ply",
        "train-landmarks --steps 1 -o out.npz",
    ],
)
def test_a_command_replaces_its_own_result(run, line):
    write("set/happy/a.ply")
    words, stamps = [run if word == "RUN" else word for word in line.split()], []
    for _ in range(2):
        command(*words)
        stamps.append({path: path.stat().st_ino for path in Path().glob("*.*")})
    assert stamps[0].keys() == stamps[1].keys()
    assert stamps[0] != stamps[1]


@pytest.mark.parametrize("name", [*BATCHES, "inspect"])
def test_a_namesake_never_replaces_a_result_even_after_a_move(name, monkeypatch):
    out = ["-o", "out"] * (name in BATCHES)
    write("study/ann/smile.ply")
    write("study/bo/smile.ply")
    monkeypatch.chdir("study")
    command(name, "ann/smile.ply", *out)
    monkeypatch.chdir(Path.cwd().rename("../moved").resolve())
    assert str(Path("ann/smile.ply")) in harmless_refusal(name, "bo/smile.ply", *out)

    write("ann/smile.ply", emotion="surprise")
    before = files()
    command(name, Path("bo/../ann/smile.ply").absolute(), *out)
    assert files().keys() == before.keys()
    assert files() != before


@pytest.mark.parametrize("name", BATCHES)
def test_namesakes_are_told_apart_from_their_own_folders(name, monkeypatch):
    write("ann/smile.ply")
    write("bo/smile.ply")
    monkeypatch.chdir("ann")
    command(name, "smile.ply", "-o", "../out")
    monkeypatch.chdir("../bo")
    assert "the result of" in refusal(name, "smile.ply", "-o", "../out")


def test_inspect_keeps_a_namesakes_page_unless_the_user_names_it():
    write("2024/set/happy/a.ply")
    write("2025/set/happy/b.ply")
    command("inspect", "2024/set")
    assert "the result of" in harmless_refusal("inspect", "2025/set")
    command("inspect", "2025/set", "-o", "set.inspect.html")
    assert "b.ply" in Path("set.inspect.html").read_text("utf-8")


def test_pictures_keep_their_numbers_as_namesakes_come_and_go():
    write("set/fear/a.ply", emotion="fear")
    write("set/happy/a.ply")
    command("render", "set", "-o", "out")
    before = files("out")
    write("set/anger/a.ply", emotion="anger")
    shutil.rmtree("set/fear")
    command("render", "set", "-o", "out")
    assert before.items() < files("out").items()
    assert Path("out/a.channels-3.png").exists()


def test_a_result_that_is_an_input_or_was_saved_by_another_program_is_not_replaced():
    write("a.ply")
    command("register", "a.ply", "-o", "out", "--vertices", 2000)
    assert "is an input" in harmless_refusal("register", "a.ply", "out/a.ply", "-o", "out")
    write("out/a.ply", Path("out/a.ply").read_bytes().replace(b"element", b"comment\nelement", 1))
    assert "not from this command" in harmless_refusal("register", "a.ply", "-o", "out")


def test_results_inside_a_set_are_neither_a_class_nor_scans(run):
    write("set/happy/a.ply")
    for _ in range(2):
        command("register", *Path("set").iterdir(), "-o", "set/out")
        command("render", "set", "-o", "set/happy")
    assert {Path(name).name for name in files("set")} == {"a.ply", "a.json", "a.channels.png"}
    assert Folder("set").classes == ("happiness",)
    command("predict", run, "set", "-o", "all.csv")
    assert [Path(row["file"]) for row in read_csv("all.csv")] == [Path("set/happy/a.ply")]

    command("predict", run, "set/out", "-o", "meshes.csv")
    assert [Path(row["file"]) for row in read_csv("meshes.csv")] == [Path("set/out/a.ply")]


def test_a_rendered_array_beside_a_camera_is_no_depth_frame(robust_run):
    write("set/a.ply")
    write("set/intrinsics.json", b"{}")
    command("render", "set", "--checkpoint", robust_run, "-o", "set")
    np.save("set/a.channels.npy", np.ones((3, 1200), "f4"))  # As for render=vertices.
    command("predict", robust_run, "set", "-o", "out.csv")
    assert len(read_csv("out.csv")) == 1


def test_a_picture_from_inspect_is_no_texture(sets):
    shutil.copy(sets.mesh, "head.wrl")
    write("head.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    command("inspect", "head.wrl", "-o", "head.png")
    assert not read_scan("head.obj", texture=True).has_colour


def test_results_from_before_they_named_their_scans_are_still_known():
    write("set/happy/smile.ply")
    write("other/smile.ply")
    lines = [
        *([name, "set", "-o", "set/out"] for name in BATCHES),
        ["inspect", "set/happy/smile.ply"],
        ["inspect", "set"],
    ]
    for line in lines:
        command(*line)
    facts = read_json("set/out/smile.json")
    kept = {key: facts[key] for key in facts if key not in ("command", "working_folder")}
    Path("set/out/smile.json").write_text(json.dumps(kept))
    for picture in ("set/out/smile.channels.png", "smile.inspect.png"):
        without_note(picture)
    page = Path("set.inspect.html").read_bytes()
    write("set.inspect.html", page[page.index(b"<!doctype") :])

    assert Folder("set").classes == ("happiness",)
    assert "the result of" in harmless_refusal("register", "other", "-o", "set/out")
    for line in lines:
        command(*line)


def test_formats_that_are_not_read_are_named_and_counted_by_every_search(run, capsys):
    for name in ("set/happy/b.usdz", "set/happy/c.USDZ", "set/sad/d.e57.gz"):
        write(name, b"scan")
    assert "no scan in a format that is read" in refusal("predict", run, "set")
    assert ".usdz is not read" in refusal("predict", "set/happy/b.usdz", "set/happy/c.USDZ")
    write("set/happy/a.ply")
    for line in (
        ["predict", run, "set"],
        *([name, "set", "-o", "out"] for name in BATCHES),
        ["inspect", "set"],
        ["evaluate", f"checkpoint={run}", "cross=folder", "cross.root=set", "run_dir=scored"],
    ):
        capsys.readouterr()
        command(*line)
        said = capsys.readouterr().err
        assert all(text in said for text in ("2 in the format .usdz", "c.USDZ", "d.e57.gz"))
    assert sum(read_json("scored/metrics.json")["cross"]["skipped"].values()) == 3


@pytest.mark.parametrize("kind", ["folds", "sweep"])
def test_a_folder_of_many_checkpoints_is_refused_with_one_to_name(sets, folds, run, kind):
    one = folds / "fold-000" if kind == "folds" else shutil.copytree(run, Path.cwd() / "sweep/a")
    folder = one.parent
    for line in (
        ["predict", folder, sets.mesh],
        ["evaluate", f"checkpoint={folder}"],
        ["export", folder, "-o", "model.onnx"],
        ["render", sets.mesh, "--checkpoint", folder, "-o", "out"],
        ["train", *sets.data, *BRIEF, f"init={folder}"],
    ):
        assert refusal(*line).endswith(f"such as {one}")
    with pytest.raises(InputError, match="one for each fold or run"):
        load_model(folder)
    assert load_model(one).classes


def test_predict_prints_what_it_would_write_on_a_windows_console_too(run, monkeypatch):
    write("笑.ply")
    command("predict", run, "笑.ply", "-o", "out.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n"))
    command("predict", run, "笑.ply")
    assert sys.stdout.buffer.getvalue() == Path("out.csv").read_bytes()


@pytest.mark.parametrize("name", BATCHES)
def test_the_work_grows_in_step_with_the_number_of_namesakes(name):
    def calls(count):
        with cProfile.Profile() as profile:
            refusal(name, *(f"{number}/smile.ply" for number in range(count)), "-o", "out")
        return pstats.Stats(profile).total_calls

    refusal(name, "smile.ply", "-o", "out")
    assert calls(800) < 4.5 * calls(200)

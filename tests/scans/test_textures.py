import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

from fer3dnet import InputError, find_landmarks, read_scan
from fer3dnet.align.register import register
from fer3dnet.align.surface import GRID_X, GRID_Y, TIP_COL, TIP_ROW
from fer3dnet.baseline.photograph import frontal_photograph
from fer3dnet.core.mesh import transformed
from fer3dnet.scans.bnt import format_bnt
from fer3dnet.scans.vrml import format_vrml
from tests.scans.samples import POINTS, Gltf

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0 0\nvt 1 1\nvt 0 1\n"


def photograph(path):
    scan = read_scan(path, texture=True)
    surface = register(scan)
    return scan, surface, frontal_photograph(scan, surface)


def write_painted(kind, scan, uv):
    """Store a mesh whose (n, 2) `uv` count from the top left, in a format's own convention."""
    upward, rows = uv * [1, -1] + [0, 1], scan.triangles + 1
    if kind == "wrl":
        corners = np.c_[scan.triangles, np.full(len(rows), -1)].ravel()
        Path("face.wrl").write_text(format_vrml(scan.vertices, corners, "Ramp.PNG", uv[corners]))
    elif kind == "obj":  # Texture points run backwards, so that the two indices differ.
        lines = ["mtllib C:\\scans\\face.mtl", *(f"v {x} {y} {z}" for x, y, z in scan.vertices)]
        lines += [*(f"vt {u} {v}" for u, v in upward[::-1]), "usemtl skin"]
        lines += ["f " + " ".join(f"{k}/{-k}/1" for k in row) for row in rows]
        Path("face.obj").write_text("\r\n".join(lines))
        Path("face.mtl").write_text("newmtl other\nnewmtl skin\nmap_Kd -s 1 1 1 ramp.png \r\n")
    else:
        material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.open("ramp.png"))
        visual = trimesh.visual.TextureVisuals(upward, material)
        trimesh.Trimesh(scan.vertices, scan.triangles, visual=visual, process=False).export(
            "face.glb"
        )


@pytest.mark.parametrize("kind", ["wrl", "obj", "glb"])
def test_a_known_painting_comes_back_upright_and_unmirrored(sets, kind):
    scan = read_scan(sets.mesh)
    posed = transformed(scan.vertices, np.linalg.inv(register(scan).placement))
    rows, cols = np.mgrid[:256, :256] + 0.5
    Image.fromarray((0.25 * cols + 0.75 * rows).astype(np.uint8)).convert("RGB").save("ramp.png")
    write_painted(kind, scan, 0.5 + posed[:, :2] * [1, -1] / 256)
    inner = np.hypot(GRID_X, GRID_Y) < 45
    gaps = photograph(f"face.{kind}")[2] - (127.5 + 0.25 * GRID_X - 0.75 * GRID_Y)
    assert np.quantile(np.abs(gaps[inner]), 0.95) < 1


def test_bosphorus_counts_texture_rows_from_the_top():
    y, x = np.mgrid[:2, :2]
    Path("a.bnt").write_bytes(format_bnt(np.dstack([x, y, 0 * x]).astype(float), "a.png"))
    Image.new("RGB", (2, 2)).save("a.png")
    scan = read_scan("a.bnt", texture=True)
    assert scan.texture[0].uv[..., 1] == pytest.approx(0.75 - scan.vertices[scan.triangles, 1] / 2)


def contrast(path, lines, rise_mm):
    """How light the middles of some lines of landmarks are, against the skin above or below."""
    scan, surface, greys = photograph(path)
    marks = transformed(find_landmarks(scan), np.linalg.inv(surface.placement))[lines, :2].mean(1)
    cols, rows = (marks + [TIP_COL, TIP_ROW]).round().astype(int).T
    return (greys[rows, cols] / greys[rows + rise_mm, cols]).max()


def test_simulated_brows_are_dark_in_both_layouts(sets):
    for path in (sets.mesh, sets.grid):
        assert contrast(path, [[19], [24]], 14) < 0.6


def test_a_real_scans_pupils_are_darker_than_its_cheeks(real_data):
    eyes = [range(36, 42), range(42, 48)]
    assert contrast(real_data / "menpo_james" / "james.obj", eyes, -25) < 0.5


def test_each_material_colours_its_own_polygons():
    faces = "usemtl b\nf 1/1 2/2 3/3 4/4\nusemtl plain\nf 1/1 2/2 3/3\nusemtl a\nf 1//1 2//1 3//1\n"
    Path("m.obj").write_text(f"mtllib gone.mtl m.mtl\n{SQUARE}{faces}f 1/4 2/3 3/2\n")
    Path("m.mtl").write_text("newmtl a\nmap_Kd my maps/a.png\nnewmtl b\nmap_Kd b.png\nnewmtl plain")
    Path("My Maps").mkdir()
    Image.new("L", (1, 1), 10).save("My Maps/a.png")
    Image.fromarray(np.full((1, 1), 20 * 256, np.uint16)).save("b.png")
    found = {p.picture[0, 0, 0]: p for p in read_scan("m.obj", texture=True).texture}
    assert {grey: patch.triangles.tolist() for grey, patch in found.items()} == {
        10: [4],
        20: [0, 1],
    }
    assert found[10].uv.tolist() == [[[0, 0], [1, 0], [1, 1]]]


def textured(picture, faces="f 1/1 2/2 3/3\n"):
    Path("m.obj").write_text(f"mtllib m.mtl\n{SQUARE}{faces}")
    Path("m.mtl").write_text(f"newmtl a\nmap_Kd {picture}\n")
    return read_scan("m.obj", texture=True).texture


@pytest.mark.parametrize("options", ["-imfchan r", "-clamp on -type sphere -o 0 0 -imfchan l"])
def test_a_pictures_name_may_follow_options_that_take_words(options):
    Image.new("L", (1, 1), 10).save("r a.png")
    assert textured(f"{options} r a.png")[0].picture.tolist() == [[[10] * 3]]


@pytest.mark.parametrize(
    ("name", "kind", "white", "channels"),
    [
        ("a.tif", "f4", 1, 1),
        ("a.tif", "f4", 255, 1),
        ("a.png", "u2", 4095, 1),
        ("a.png", "u2", 4095, 3),
        ("a.tif", "u2", 4095, 3),
        ("a.png", "u2", 65535, 3),
    ],
)
def test_deep_pictures_keep_their_brightness(name, kind, white, channels):
    levels = np.array([[[200, 120, 90], [10, 30, 250]]])[..., :channels]
    cv2.imwrite(name, (levels[..., ::-1] * (white / 255)).astype(kind))
    assert (textured(name)[0].picture == levels).all()


def test_a_highlight_or_a_gap_does_not_darken_a_picture_of_fractions():
    Image.fromarray(np.array([[0.2, 0.4, 7, np.nan]], "f4")).save("a.tif")
    assert textured("a.tif")[0].picture[0, :, 0].tolist() == [51, 102, 255, 0]


@pytest.mark.parametrize("name", ["skin_1001.png", "skin_<UDIM>.png"])
def test_each_udim_tile_colours_the_polygons_that_lie_in_it(name):
    faces = "vt 1.5 .5\nvt .5 1.5\nvt 2.5 .5\nf 1/1 2/2 3/3\n"
    faces += "".join(f"f 1/{n} 2/{n} 3/{n}\n" for n in (5, 6, 7))

    def shown():
        return {p.picture[0, 0, 0]: p.triangles.tolist() for p in textured(name, faces)}

    Image.new("L", (1, 1), 1).save("skin_1001.png")
    assert shown() == {1: [0] if "UDIM" in name else [0, 1, 2, 3]}
    for number in (2, 11):
        Image.new("L", (1, 1), number).save(f"skin_{1000 + number}.png")
    assert shown() == {1: [0], 2: [1], 11: [2]}


def test_gltfs_texture_transform_scales_then_turns_then_shifts():
    file, corners = Gltf(), np.resize([[0, 0], [1, 0], [0, 1]], (len(POINTS), 2))
    moved = {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.25], "texCoord": 1}
    colour = {"index": 0, "extensions": {"KHR_texture_transform": moved}}
    file.json["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": colour}}]
    file.json |= {"textures": [{"source": 0}], "images": [{"uri": "a.png"}]}
    attributes = file.primitives[0]["attributes"]
    attributes |= {f"TEXCOORD_{n}": file.accessor(n * corners, "<f4") for n in (0, 1)}
    file.mesh["primitives"] = [{"attributes": attributes, "material": 0}]
    Path("a.gltf").write_bytes(file.text())
    Image.new("L", (1, 1)).save("a.png")
    (patch,) = read_scan("a.gltf", texture=True).texture
    assert patch.uv[0] == pytest.approx(np.array([[0, 1], [0, 0.5], [0.25, 1]]))


def test_a_picture_outside_the_scans_folder_is_never_read():
    Image.new("L", (1, 1)).save("secret.png")
    Path("set").mkdir()
    Path("set/m.obj").write_text(f"mtllib m.mtl\n{SQUARE}f 1/1 2/2 3/3\n")
    for name in ("../secret.png", Path("secret.png").absolute()):
        Path("set/m.mtl").write_text(f"newmtl a\nmap_Kd {name}\n")
        assert read_scan("set/m.obj", texture=True).texture == ()


def test_a_renamed_picture_is_found_and_a_damaged_one_is_named(sets):
    shutil.copy(sets.mesh, "mine.wrl")
    assert read_scan("mine.wrl", texture=True).texture == ()
    picture = Path(shutil.copy(sets.mesh.with_suffix(".bmp"), "MINE.BMP"))
    assert len(read_scan("mine.wrl", texture=True).texture) == 1
    picture.write_bytes(picture.read_bytes()[:5000])
    with pytest.raises(InputError, match="MINE.BMP: it is cut short"):
        read_scan("mine.wrl", texture=True)
    assert read_scan("mine.wrl").texture == ()


def test_a_texture_index_past_the_end_is_refused():
    with pytest.raises(
        InputError, match="m.obj: a polygon refers to a texture point outside the 4"
    ):
        textured("a.png", "f 1/1 2/2 3/9\n")

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from fer3dnet import InputError, Scan, read_scan
from fer3dnet.core.progress import show_progress
from fer3dnet.scans.read import find_scans, with_texture

POINTS = np.array([[1, 1, 5], [2, 1, 5], [2, 2, 6], [1, 2, 5.5]])
FACES = np.array([[0, 1, 2], [0, 2, 3]])
RGB = np.array([[255, 0, 10], [3, 200, 20], [90, 80, 250], [130, 7, 7]], np.uint8)
PACKED = (RGB @ [2**16, 2**8, 1]).astype("<u4")
NORMALS = np.tile([0, 0.6, 0.8], (4, 1))
INTENSITY = [[17], [90], [4], [201]]


def rows(*columns, start=""):
    return "".join(start + " ".join(f"{x:.10g}" for x in row) + "\n" for row in np.hstack(columns))


def ply(properties, body, more=""):
    kinds = "".join(f"property float {name}\n" for name in f"x y z {properties}".split())
    return f"ply\nformat ascii 1.0\nelement vertex 4\n{kinds}{more}end_header\n{body}"


def pcd(field, kind, data):
    return f"FIELDS x y z {field}\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS 4\nDATA {data}\n"


TEXTS = {
    "fractions.ply": ply("red green blue", rows(POINTS, RGB / 255)),
    "diffuse.ply": ply("diffuse_blue diffuse_green diffuse_red", rows(POINTS, RGB[:, ::-1])),
    "deep.ply": ply("r g b", rows(POINTS, RGB * 257.0)),
    "bytes.obj": rows(POINTS, RGB, start="v ") + "f -4 -3 -2\n",
    "alpha.off": "COFF\n4 0 0\n" + rows(POINTS, RGB, INTENSITY),
    "normals.off": "CNOFF\n4 0 0\n" + rows(POINTS, NORMALS, RGB / 255),
    "meshlab.off": "NCOFF\n4 0 0\n" + rows(POINTS, RGB, INTENSITY, NORMALS),
    "meshlab mapped.off": "CSTOFF\n4 0 0\n" + rows(POINTS, RGB, INTENSITY, NORMALS[:, 1:]),
    "float.pcd": pcd("rgb", "F", "ascii") + rows(POINTS, PACKED.view("f4")[:, None]),
    "opaque.pcd": pcd("rgb", "F", "ascii") + rows(POINTS, PACKED[:, None] + 0xFF000000),
    "whole.pcd": pcd("rgba", "U", "ascii") + rows(POINTS, PACKED[:, None] + 0xFF000000),
    "plain.xyz": rows(POINTS, RGB),
    "fractions.xyz": rows(POINTS, RGB / 255),
    "alpha.xyz": rows(POINTS, RGB, np.full((4, 1), 255)),
    "normals first.xyz": rows(POINTS, NORMALS, RGB),
    "normals last.xyz": rows(POINTS, RGB, NORMALS),
    "leica.pts": "4\n" + rows(POINTS, INTENSITY, RGB),
    "named.asc": "//B G R X Y Z\n" + rows(RGB[:, ::-1], POINTS),
    "pandas.xyz": ",x,y,z,red,green,blue\n" + rows(np.arange(4)[:, None], POINTS, RGB),
}


def assert_coloured(name):
    scan, plain = read_scan(name, texture=True), read_scan(name)
    assert scan.colours.dtype == np.float32
    assert scan.colours == pytest.approx(RGB / 255, abs=1e-6)
    assert scan.vertices.tolist() == POINTS.tolist()
    assert np.array_equal(scan.triangles, plain.triangles)
    assert not plain.has_colour
    assert np.array_equal(with_texture(plain).colours, scan.colours)


@pytest.mark.parametrize("name", TEXTS)
def test_colours_are_read_from_text_on_any_scale(name):
    Path(name).write_text(TEXTS[name])
    assert_coloured(name)


@pytest.mark.parametrize("name", ["a.ply", "a.obj"])
def test_colours_are_read_as_another_library_writes_them(name):
    trimesh.Trimesh(POINTS, FACES, vertex_colors=RGB, process=False).export(name)
    assert_coloured(name)


def test_gltfs_linear_colours_become_srgb():
    linear = np.array([[0, 255, 55], [128, 1, 13], [0, 0, 0], [255, 255, 255]], np.uint8)
    trimesh.Trimesh(POINTS, FACES, vertex_colors=linear, process=False).export("a.glb")
    srgb = (255 * read_scan("a.glb", texture=True).colours).round()
    assert srgb.tolist() == [[0, 255, 128], [188, 13, 64], [0, 0, 0], [255, 255, 255]]


def test_transparent_splats_are_left_out_but_other_faint_points_stay():
    body = rows(POINTS, [[4], [-6], [0], [2]], np.ones((4, 2)))
    Path("splats.ply").write_text(ply("opacity scale_0 rot_0", body))
    assert read_scan("splats.ply").vertices.tolist() == POINTS[[0, 2, 3]].tolist()
    Path("cloud.ply").write_text(ply("opacity a b", body))
    assert read_scan("cloud.ply").vertices.tolist() == POINTS.tolist()


def test_binary_pcd_colours_survive_posing_as_nan():
    table = np.c_[POINTS.astype("<f4").view("<u4"), PACKED + np.uint32(0xFF000000)]
    Path("a.pcd").write_bytes(pcd("rgb", "F", "binary").encode() + table.tobytes())
    assert_coloured("a.pcd")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("normals.xyz", rows(POINTS, [[0, 0, 1], [0.6, 0.8, 0], [1, 0, 0], [0, 1, 0]])),
        ("named.xyz", "x y z row col label\n" + rows(POINTS, RGB)),
        ("weights.obj", rows(POINTS, INTENSITY, start="v ")),
        ("normals.obj", rows(POINTS, -NORMALS, start="v ")),
        ("default.ply", ply("red green blue", rows(POINTS, np.full((4, 3), 192)))),
        ("palette.off", "COFF\n4 0 0\n" + rows(POINTS, INTENSITY)),
    ],
    ids=range(6),
)
def test_other_columns_and_an_exporters_default_are_no_colour(name, text):
    Path(name).write_text(text)
    scan = read_scan(name, texture=True)
    assert (scan.vertices.tolist(), scan.has_colour) == (POINTS.tolist(), False)


def test_colours_stay_with_their_points_and_those_of_unseen_points_do_not_count():
    grid, colours = np.r_[POINTS, [[1, 1, 0], [np.nan] * 3]], np.r_[RGB, np.full((2, 3), -1e9)]
    scan = Scan(grid[::-1].reshape(2, 3, 3), colours=colours[::-1].reshape(2, 3, 3))
    assert scan.colours == pytest.approx(RGB[::-1] / 255)
    assert np.array_equal(replace(scan, landmarks=None).colours, scan.colours)
    with pytest.raises(InputError, match=r"vertices' shape, \(4, 3\)"):
        Scan(POINTS, colours=RGB[:3])
    with pytest.raises(InputError, match="its colours run from -255"):
        Scan(POINTS, colours=-1.0 * RGB)


def save(name, pixels):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)


def save_frame(name):
    save(name, np.array([[500, 0], [501, 502]], np.uint16))
    camera = {"width": 2, "height": 2, "intrinsic_matrix": [500, 0, 0, 0, 500, 0, 1, 1, 1]}
    Path(name).with_name("intrinsics.json").write_text(json.dumps(camera))


@pytest.mark.parametrize(
    ("depth", "colour"),
    [
        ("a.png", "a.color.png"),
        ("a.png", "a.BMP"),
        ("7.depth.png", "7.colour.png"),
        ("depth/a.png", "rgb/a.png"),
        ("Depth/depth_1.png", "Color/Color_1.png"),
    ],
)
def test_a_depth_frame_takes_its_colour_image_which_a_search_passes_over(depth, colour):
    save_frame(depth)
    assert not read_scan(depth, texture=True).has_colour
    save(colour, RGB.reshape(2, 2, 3))
    assert read_scan(depth, texture=True).colours == pytest.approx(RGB[[0, 2, 3]] / 255)
    assert find_scans([Path()]) == [Path(depth)]


@pytest.mark.parametrize("camera", ["camera_intrinsic.json", "intrinsic.json"])
def test_open3ds_recordings_keep_their_camera_above_depth_and_color(camera, monkeypatch):
    save_frame("depth/000000.png")
    Path("depth/intrinsics.json").rename(camera)
    save("color/000000.png", RGB.reshape(2, 2, 3))
    save("other/000000.png", np.ones((2, 2), np.uint16))
    scan = read_scan("depth/000000.png", texture=True)
    assert scan.vertices == pytest.approx(np.array([[-1, -1, 500], [-1.002, 0, 501], [0, 0, 502]]))
    assert scan.colours == pytest.approx(RGB[[0, 2, 3]] / 255)
    assert find_scans([Path()]) == [Path("depth/000000.png")]
    monkeypatch.chdir("depth")
    assert read_scan("000000.png", texture=True).has_colour


@pytest.mark.parametrize("shape", [(8, 8), (9, 16)])
def test_a_colour_image_of_another_size_is_not_aligned_and_gives_no_colour(shape, capsys):
    show_progress()
    for name in "ab":
        save_frame(f"{name}.png")
        save(f"{name}.rgb.png", np.random.default_rng(0).integers(256, size=shape, dtype="u1"))
        assert not read_scan(f"{name}.png", texture=True).has_colour
    assert capsys.readouterr().err.count("not aligned to depths of 2 x 2") == 1


def test_frgcs_picture_has_the_next_number():
    grid = np.c_[[1, 1, 0, 1], POINTS].T
    Path("02463d99.abs").write_text("2 rows\n2 columns\npixels (flag X Y Z):\n" + rows(grid))
    save("02463d100.ppm", RGB.reshape(2, 2, 3))
    scan = read_scan("02463d99.abs", texture=True)
    assert scan.vertices.tolist() == POINTS[[3, 0, 1]].tolist()
    assert scan.colours == pytest.approx(RGB[[3, 0, 1]] / 255)


def test_meshlabs_ply_gives_each_face_its_picture():
    faces = "element face 2\nproperty list uchar int vertex_indices\n"
    faces += "property list uchar float texcoord\nproperty int texnumber\n"
    faces += "comment TextureFile One.png\ncomment TextureFile two.png\n"
    body = rows(POINTS) + "4 0 1 2 3 8 0 0 1 0 1 1 0 1 1\n3 0 1 2 6 0 0 .5 0 .5 .25 0\n"
    Path("a.ply").write_text(ply("", body, faces))
    save("One.png", RGB[None, :1])
    save("two.png", RGB[None, 1:2])
    one, two = read_scan("a.ply", texture=True).texture
    assert (one.triangles.tolist(), two.triangles.tolist()) == ([2], [0, 1])
    assert one.uv.tolist() == [[[0, 1], [0.5, 1], [0.5, 0.75]]]
    assert two.picture.tolist() == [[RGB[1].tolist()]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", rows(POINTS, start="v ") + "vt 0 0\nvt 1 .25\nusemtl gone\nf 1/1 2/2 3/2\n"),
        (
            "a.ply",
            ply(
                "s t",
                rows(POINTS, [[0, 0], *[[1, 0.25]] * 3]) + "3 0 1 2\n",
                "element face 1\nproperty list uchar int vertex_indices\n",
            ),
        ),
    ],
    ids=["obj", "ply"],
)
def test_a_mesh_that_names_no_picture_takes_the_one_with_its_own_name(name, text):
    Path(name).write_text(text)
    save("b.png", RGB[None])
    assert not read_scan(name, texture=True).has_colour
    save("a.png", RGB[None])
    (patch,) = read_scan(name, texture=True).texture
    assert patch.uv.tolist() == [[[0, 1], [1, 0.75], [1, 0.75]]]

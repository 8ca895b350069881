import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh

from fer3dnet import InputError, read_scan
from fer3dnet.core.mesh import area_vectors, farthest_points
from fer3dnet.scans.bnd import parse_bnd
from fer3dnet.scans.bnt import parse_bnt
from fer3dnet.scans.lm3 import parse_lm3

M = -1e9
PLANES = [[0, 1, 2, 0, 1, M], [0, 0, 0, 1, 1, 1], [5, 6, 5, 4, 7, 9], [0.1] * 6, [0.2] * 6]
BNT = struct.pack("<HHdH5sI30d", 2, 3, M, 5, b"a.png", 30, *np.ravel(PLANES))
ABS = (
    b"2 rows\r\n3 columns\r\npixels (flag X Y Z):\r\n1 1 0 1 1 1\r\n"
    b"0 1 -999999.0 0 1 2\r\n1 1 -999999.0 0 0 0\r\n4 7 -999999.0 5 6 5\r\n"
)
OBJ = (
    "mtllib a.mtl\nv 9 9 9\nv 0 0 0\nv 1 0 0 # note\nv 1 1 0\nv 0 1 0\nv 1 1 0\n"
    "vt 0 0\nvt 1 1\nvn 0 0 1\ng a\nusemtl a\nf -2/1/1 2//1 3/1/1\n"
    "g b\nusemtl b\nf 3/2/1 4/2/1 6/1/1 5/2/1\n"
)
LM3 = "# 3D Landmark File\n\n3 landmarks:\nNose tip\n-10.5 -20 45.25\nLeft ear lobe\n1 2 3\n"
LM3 += "Chin middle\n-10 -95.5 20\n"
BND = "".join(f"{row * 7}\t\t{row}.5\t\t{-row}\t\t{row % 5}\n" for row in range(83))
AS_PEOPLE_SAVE = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "upper case": str.upper,
    "blank rows": lambda text: text.replace("\n", "\n\n ;;\n"),
    "title": lambda text: "Landmarks of scan 12\n" + text,
    "semicolons": lambda text: text.replace("\t\t", ";").replace("5 -20 45", "5;-20;45"),
    "commas": lambda text: text.replace("\t\t", ",").replace("5 -20 45", "5,-20,45"),
}


@pytest.mark.parametrize(("name", "content"), [("a.bnt", BNT), ("a.abs.gz", gzip.compress(ABS))])
def test_range_grids_keep_valid_points_from_the_bottom_row_and_face_forward(name, content):
    Path(name).write_bytes(content)
    scan = read_scan(name)
    assert scan.vertices.tolist() == [[0, 0, 5], [1, 0, 6], [2, 0, 5], [0, 1, 4], [1, 1, 7]]
    assert area_vectors(scan.vertices, scan.triangles)[:, 2].tolist() == [0.5] * 3


def test_a_grid_of_over_65535_points_is_read():
    body = np.random.default_rng(0).random(5 * 300 * 300).tobytes()
    assert len(parse_bnt(struct.pack("<HHdHI", 300, 300, M, 0, 450_000) + body).vertices) == 90_000


@pytest.mark.parametrize("spelling", ["CRLF", "BOM"])
def test_obj_keeps_every_vertex_in_order_across_groups_and_textures(spelling):
    Path("a.obj").write_bytes(AS_PEOPLE_SAVE[spelling](OBJ).encode())
    scan = read_scan("a.obj")
    assert scan.vertices[:, :2].tolist() == [[9, 9], [0, 0], [1, 0], [1, 1], [0, 1], [1, 1]]
    assert scan.triangles.tolist() == [[4, 1, 2], [2, 3, 5], [2, 5, 4]]


@pytest.mark.parametrize("suffix", ["ply", "stl", "glb", "obj"])
def test_exchange_formats_round_trip(suffix):
    mesh = trimesh.creation.icosphere(1)
    mesh.export(f"a.{suffix}")
    scan = read_scan(f"a.{suffix}")
    assert np.allclose(scan.vertices[scan.triangles], mesh.triangles, atol=1e-6)
    assert suffix == "stl" or np.array_equal(scan.triangles, mesh.faces)


def test_a_glb_node_puts_its_mesh_in_place():
    scene, box = trimesh.Scene(), trimesh.creation.box()
    scene.add_geometry(box, transform=trimesh.transformations.translation_matrix([5, 0, 0]))
    scene.export("a.glb")
    assert np.allclose(read_scan("a.glb").vertices - box.vertices, [5, 0, 0])


def test_clouds_are_read_without_triangles():
    points = np.random.default_rng(0).normal(size=(20, 3))
    trimesh.PointCloud(points).export("a.ply")
    np.savetxt("a.xyz", np.c_[points, points], header="x y z nx ny nz\n20", comments="")
    for scan in (read_scan("a.ply"), read_scan("a.xyz")):
        assert np.allclose(scan.vertices, points, atol=1e-6)
        assert scan.triangles.shape == (0, 3)


PLY_HEADER = (
    "ply\nformat {} 1.0\nelement vertex {}\nproperty float x\nproperty float y\n"
    "property float z\nend_header\n"
)
BAD_FILES = {
    "empty.wrl": (b"", "empty"),
    "cut.bnt": (BNT[:-8], "cut short"),
    "header.bnt": (BNT[:9], "cut short"),
    "huge.bnt": (struct.pack("<HHdHI", 20000, 20000, M, 0, 2 * 10**9), "cut short"),
    "mismatch.bnt": (struct.pack("<H", 3) + BNT[2:], "3 x 3 grid but 30"),
    "cut.abs": (ABS[:-9], "cut short"),
    "cut.abs.gz": (gzip.compress(ABS)[:-12], "cut short"),
    "huge.ply": (
        PLY_HEADER.format("binary_little_endian", 10**10).encode() + bytes(24),
        "cut short",
    ),
    "cut.ply": (PLY_HEADER.format("ascii", 10**10).encode() + b"1 2 3\n4 5 6\n", "cut short"),
    "huge.stl": (bytes(80) + struct.pack("<I", 10**9) + bytes(50), "cut short"),
    "cut.glb": (trimesh.creation.box().export(file_type="glb")[:-40], "cut short"),
    "cut.obj": (OBJ[: OBJ.index("4/2/1 6")].encode(), "cut short"),
    "word.obj": (OBJ.replace("9 9 9", "9 nine 9").encode(), "line 2 is cut short or malformed"),
    "index.obj": (OBJ.replace("6/1/1", "7/1/1").encode(), "outside the 6"),
    "decimal.xyz": (b"1,5;2,5;3,5\n", "decimal commas"),
    "notes.txt": (b"hello", "does not end in"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused_by_name_and_cause(name):
    content, cause = BAD_FILES[name]
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name}: .*({cause})"):
        read_scan(name)


def test_size_is_limited_before_and_after_unzipping(monkeypatch):
    monkeypatch.setattr("fer3dnet.scans.content.MAX_BYTES", 1000)
    Path("big.wrl").write_bytes(b" " * 1001)
    Path("bomb.wrl").write_bytes(gzip.compress(b" " * 100_000))
    for name in ("big.wrl", "bomb.wrl"):
        with pytest.raises(InputError, match="larger than"):
            read_scan(name)


def test_landmark_schemes_map_to_ibug():
    from_83, named = parse_bnd(BND.encode()), parse_lm3(LM3.encode())
    assert from_83[[36, 39, 42, 45, 48, 57, 8], 1].tolist() == [-4, 0, -8, -12, -48, -57, -75]
    assert from_83[[38, 17], 1] == pytest.approx([-4 / 3, -20.5])
    assert np.isnan(from_83[30]).all()
    assert np.flatnonzero(np.isfinite(named[:, 0])).tolist() == [8, 30]
    assert named[30].tolist() == [-10.5, -20, 45.25]


@pytest.mark.parametrize("spelling", AS_PEOPLE_SAVE)
@pytest.mark.parametrize(
    ("parse", "text"), [(parse_bnd, BND), (parse_lm3, LM3)], ids=["bnd", "lm3"]
)
def test_landmark_files_read_the_same_however_they_are_saved(parse, text, spelling):
    saved = AS_PEOPLE_SAVE[spelling](text).encode()
    assert np.array_equal(parse(saved), parse(text.encode()), equal_nan=True)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_bnd, BND[:900]),
        (parse_bnd, BND.replace(".", ",")),
        (parse_lm3, LM3[:-14]),
        (parse_lm3, LM3.replace(".", ",")),
    ],
    ids=range(4),
)
def test_cut_or_ambiguous_landmark_files_are_refused(parse, text):
    with pytest.raises(InputError):
        parse(text.encode())


def test_farthest_points_equal_the_obvious_loop():
    points, order = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32), [5]
    while len(order) < 200:
        order.append(np.linalg.norm(points[:, None] - points[order], axis=2).min(1).argmax())
    assert farthest_points(points, 200, np.array([5])).tolist() == order

import re
from pathlib import Path

import numpy as np
import pytest
import trimesh

from fer3dnet import InputError, Scan, read_scan
from fer3dnet.scans.ply import format_ply
from tests.scans.samples import FANS, POINTS, SAMPLES, lines, obj, off, pcd, ply, stl, vtk, vtp

TEXTS = [name for name in SAMPLES if name.startswith("text")]
AS_PEOPLE_SAVE = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "no last line end": str.rstrip,
    "blank lines": lambda text: re.sub(r"(\d)\n(?=[-\d])", "\\1\n\n", text),
    "tabs": lambda text: re.sub(r"(?<=\d) (?=[-\d])", "\t", text),
    "non-breaking spaces": lambda text: re.sub(r"(?<=\d) (?=[-\d])", "\xa0", text),
}


def read(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_scan(name)


def check(name, content):
    scan, triangles = read(name, content), SAMPLES[name][1]
    if name.endswith(".stl"):
        assert np.array_equal(scan.vertices[scan.triangles], POINTS[triangles])
    else:
        assert (scan.vertices.tolist(), scan.triangles.tolist()) == (POINTS.tolist(), triangles)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_and_encoding_gives_the_same_mesh(name):
    check(name, SAMPLES[name][0])


@pytest.mark.parametrize("name", TEXTS)
def test_text_reads_the_same_however_it_is_saved(name):
    for change in AS_PEOPLE_SAVE.values():
        check(name, change(SAMPLES[name][0].decode()))


@pytest.mark.parametrize("name", [name for name in TEXTS if name != "text.asc"])
def test_decimal_commas_are_named(name):
    text = SAMPLES[name][0].replace(b"4 1 -7.25", b"4.5 1.5 -7.25")
    with pytest.raises(InputError, match="line \\d+ seems to have decimal commas"):
        read(name, re.sub(rb"(\d)\.(5|25)\b", rb"\1,\2", text))


@pytest.mark.parametrize(
    "word", ["nan", "-nan(ind)", "NaN", "-inf", "Infinity", "1.#QNAN", "1e999"]
)
def test_unseen_points_are_left_out_of_any_text(word):
    for name in (
        "text.ply",
        "text.pcd",
        "text3.vtk",
        "text.vtp",
        "text.off",
        "text.obj",
        "text.wrl",
    ):
        scan = read(name, SAMPLES[name][0].replace(b"-7.25", word.encode(), 1))
        assert np.array_equal(scan.vertices, POINTS[[0, 1, 2, 3, 5]])
        assert len(scan.triangles) == max(len(SAMPLES[name][1]) - 1, 0)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_an_organised_pcd_is_a_grid(encoding):
    scan = read("a.pcd", pcd(encoding, rows=2))
    assert len(scan.triangles) == 4
    assert np.array_equal(scan.triangles, Scan(POINTS.reshape(2, 3, 3)).triangles)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("little.ply", ply("binary_little_endian") + b"\n"),
        ("little.ply", ply("binary_little_endian").replace(b"obj_info a", b"comment \xe4\x85")),
        ("little.ply", ply("binary_little_endian").replace(b"end_header\n", b"end_header\r\n")),
        ("binary.stl", stl("binary") + bytes(2)),
        ("binary.stl", stl("binary")[:80] + bytes(4) + stl("binary")[84:]),
        ("text.stl", stl("text").upper()),
        ("text3.vtk", vtk("ASCII", 3.0).replace(b"POINTS 1 float", b"Dataset of faces")),
        ("binary5.vtk", vtk("BINARY", 5.1).replace(b"POINTS 1 float", b"")),
        ("text.off", off().replace(b"COFF\n", b"OFF")),
        ("text.off", off().replace(b"COFF\n", b"")),
        ("text.obj", obj().replace(b"0 0 5", b"0 0 5 nan nan nan") + b"f 1 2\nf 1\n"),
    ],
    ids=range(11),
)
def test_the_habits_of_real_exporters_change_nothing(name, content):
    check(name, content)


REFUSED = {
    "extra.ply": (ply("ascii") + b"1 2\n", "more numbers than its header"),
    "type.ply": (ply("ascii").replace(b"double", b"real"), "not PLY: 'property real z'"),
    "flat.ply": (ply("ascii").replace(b"double z", b"double w"), "no number named z"),
    "index.ply": (ply("ascii").replace(b"3 1 4 2", b"3 1 -1 2"), "outside the 6"),
    "half.ply": (ply("ascii").replace(b"3 1 4 2", b"3 1 4.5 2"), "4.5 where the index"),
    "grid.pcd": (pcd("binary").replace(b"WIDTH 6", b"WIDTH 5"), "1 x 5 grid but 6 points"),
    "run.pcd": (pcd("binary_compressed").replace(b"\x40\x83", b"\x5f\x83"), "damaged"),
    "image.vtk": (vtk("ASCII", 3.0, "STRUCTURED_POINTS"), "DATASET is 'STRUCTURED_POINTS'"),
    "lz4.vtp": (vtp("raw", "LZ4"), "vtkLZ4DataCompressor is not supported"),
    "entity.vtp": (b'<!DOCTYPE a [<!ENTITY b "c">]><VTKFile/>', "XML entities"),
    "binary.off": (b"OFF BINARY\n" + bytes(12), "only as text"),
    "corners.off": (b"OFF\n3 1\n0 0 0\n1 0 0\n0 1 0\n4 0 1 2\n", "line 6 has fewer corners"),
    "mesh.drc": (b"DRACO\2\2\1\1", "Draco"),
    "wide.obj": (obj().decode().encode("utf-16"), "not UTF-8"),
    "cut.pts": (f"7\n{lines(POINTS)}", "6 of 7 points"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_right_is_refused_with_the_cause(name):
    with pytest.raises(InputError, match=f"^{name}: .*{REFUSED[name][1]}"):
        read(name, REFUSED[name][0])


def test_our_ply_files_open_in_another_reader():
    Path("a.ply").write_bytes(format_ply(POINTS, np.array(FANS)))
    mesh = trimesh.load("a.ply", process=False)
    assert (mesh.triangles.tolist(), mesh.faces.tolist()) == (POINTS[FANS].tolist(), FANS)


def test_real_vtk_and_pcd_files(real_data):
    vtk_mesh, ply_mesh = (
        read_scan(real_data / "vtk_fran" / n) for n in ("fran_cut.vtk", "fran.ply")
    )
    assert np.allclose(vtk_mesh.vertices, ply_mesh.vertices)
    assert np.array_equal(vtk_mesh.triangles, ply_mesh.triangles)
    frame = read_scan(real_data / "pcl_person" / "person.pcd")
    assert len(frame.vertices) == 242_749
    columns = 525 * frame.vertices[:, 0] / frame.vertices[:, 2]  # A Kinect's focal length.
    assert np.allclose(np.ptp(columns[frame.triangles], axis=1), 1, atol=0.01)


def test_an_off_polygon_may_run_over_several_lines_but_takes_no_others_corners():
    start = "OFF\n4 3 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 3 255 0 0\n"
    Path("a.off").write_text(f"{start}4 0\n1\n2 3\n3\n3 2 1\n")
    assert read_scan("a.off").triangles.tolist() == [[0, 1, 3], [0, 1, 2], [0, 2, 3], [3, 2, 1]]
    Path("a.off").write_text(f"{start}4 0 1 2\n3 3 2 1\n3 0 1 2\n")
    with pytest.raises(InputError, match="line 8 has fewer corners"):
        read_scan("a.off")

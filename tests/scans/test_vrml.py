import gzip
import re
from pathlib import Path

import numpy as np
import pytest

from fer3dnet import InputError, read_scan
from fer3dnet.scans.numbers import read_numbers
from fer3dnet.scans.vrml import parse_vrml

SHAPE = """Shape {
  appearance Appearance { texture ImageTexture { url "a #1 }.bmp" repeatS FALSE } }
  geometry IndexedFaceSet {
    creaseAngle 1.57
    coord Coordinate { point [ 0 0 -20, 2 0 -20.5, 2 2 1e-005, 0 2 -20, 4 1 -21, 2 0 -20.5 ] }
    coordIndex [ 0 1 2 3 -1, 1 4 2 -1 ]
    texCoord TextureCoordinate { point [ 0.1 0.1, 0.2 0.1, 0.2 0.2 ] }
    texCoordIndex [ 0 1 2 0 -1, 2 1 0 -1 ]
  }
}"""
FILE = f"""#VRML V2.0 utf8
DEF Tricorder_object Transform {{ children [ {SHAPE} ] }}
DEF 3d_view Viewpoint {{ orientation 0 0 0 3.14159 description "Tricorder Front" }}
"""
VERTICES = [[0, 0, -20], [2, 0, -20.5], [2, 2, 1e-5], [0, 2, -20], [4, 1, -21], [2, 0, -20.5]]
TRIANGLES = [[0, 1, 2], [0, 2, 3], [1, 4, 2]]
SPELLINGS = {
    "as distributed": FILE,
    "under Group": FILE.replace("Transform", "Group"),
    "at top level": SHAPE,
    "no white space": re.sub(r"\s*([][{},])\s*", r"\1", FILE.partition("\n")[2]),
    "comments": FILE.replace("0 2 -20,", "0 2 # point [ 9 ] }\n -20,").replace("{\n", "{ # }\n"),
    "CRLF and BOM": "\ufeff" + FILE.replace("\n", "\r\n"),
    "CR": FILE.replace("\n", "\r"),
    "commas between indices": FILE.replace("0 1 2 3 -1", "0,1,2,3,-1"),
    "no last -1": FILE.replace("1 4 2 -1", "1 4 2"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same(spelling):
    scan = parse_vrml(SPELLINGS[spelling].encode())
    assert scan.vertices.tolist() == VERTICES
    assert scan.triangles.tolist() == TRIANGLES


@pytest.mark.parametrize("name", ["a.wrl", "a.WRL.gz"])
def test_gzipped_files_are_read(name):
    Path(name).write_bytes(gzip.compress(FILE.encode()))
    assert read_scan(name).vertices.tolist() == VERTICES


def test_polygons_of_any_size_become_fans():
    scan = parse_vrml(FILE.replace("0 1 2 3 -1, 1 4 2", "5 0 1 2 3 4").encode())
    assert scan.triangles.tolist() == [[5, 0, 1], [5, 1, 2], [5, 2, 3], [5, 3, 4]]


def test_nested_transforms_are_applied_wherever_their_fields_stand():
    inner = f"Transform {{ children {SHAPE} scale 2 3 4 rotation 0 0 5 {np.pi / 2} }}"
    scan = parse_vrml(f"Transform {{ translation 10 0 0 children [ {inner} ] }} {SHAPE}".encode())
    x, y, z = np.transpose(VERTICES)
    assert np.allclose(scan.vertices, np.r_[np.c_[10 - 3 * y, 2 * x, 4 * z], VERTICES])
    assert scan.triangles[3:].tolist() == (np.array(TRIANGLES) + 6).tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#VRML V1.0 ascii\nSeparator {}", "VRML 1.0"),
        ("Group { children [" * 100_000, "nested over"),
        ("a " * 600_000, "words and brackets"),
        (FILE.replace("4 1 -21", "4 one -21"), "'one' where a number belongs"),
        (FILE.replace("4 1 -21", "4 1"), "whole points"),
        (FILE.replace("1 4 2 -1", "1 6 2 -1"), "outside the 6"),
        (FILE.replace("1 4 2 -1", "1 -4 2 -1"), "outside the 6"),
        ("hello", "no VRML IndexedFaceSet"),
    ],
    ids=range(8),
)
def test_bad_files_are_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_vrml(text.encode())


def test_no_cut_inside_the_mesh_goes_unnoticed():
    for length in range(FILE.index("DEF 3d_view") - 1):
        with pytest.raises(InputError):
            parse_vrml(FILE[:length].encode())


@pytest.mark.parametrize("style", ["{:g}", "{:.6f}", "{:+.3E}", "{!r}"])
def test_numbers_equal_pythons_own(style):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-8, 8, 2000)
    words = [*map(style.format, values.tolist()), ".5", "-7.", "0"]
    text = "".join(word + rng.choice([" ", ",", "\r\n\t", " # 1\n"]) for word in words) + "]"
    numbers, end = read_numbers(text.encode())
    assert np.allclose(numbers, list(map(float, words)), rtol=1e-14, atol=0)
    assert end == len(text) - 1

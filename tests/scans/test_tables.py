from pathlib import Path

import numpy as np
import pytest

from fer3dnet import InputError, read_scan
from fer3dnet.scans.read import find_scans
from tests.scans.samples import POINTS, lines

X, Y, Z = POINTS.T
INDEX = np.arange(6)
ROWS, INDEXED = lines(POINTS), np.c_[INDEX, POINTS]
TABLES = {
    "reordered": "Z\tid\tY\tX\n" + lines(np.c_[Z, INDEX, Y, X], "\t"),
    "normals first": "nx ny nz x y z\n" + lines(np.c_[-POINTS, POINTS]),
    "spaces and units": "Point ID;X (mm);Y [mm];Position Z\n" + lines(INDEXED, ";"),
    "quotes": '"id","x_mm","y_mm","z_mm"\n' + lines(INDEXED, ","),
    "commented": "# Columns: i x y z\n\n6\n" + lines(INDEXED),
    "exponents": "0,0e-05,5\n" + lines(POINTS[1:], ","),
    "pandas": ",x,y,z\n" + lines(INDEXED, ","),
    "unnamed extra": "x y z\n" + lines(np.c_[POINTS, INDEX]),
    "labels": "".join(f"p{at} {lines([row])}" for at, row in enumerate(POINTS)),
    "a last label": ROWS.replace("\n", " skin\n"),
    "titles": "Scan 12 of 30, in x y z\n2024-01-02 10:00\nSize 3 2\n3 2\n" + ROWS,
    "unseen first row": "NA NA NA\nnan nan nan\n" + ROWS,
    "empty rows": ",,\n" + lines(POINTS, ", ").replace("\n", ",\n,,,\n"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_the_header_sets_the_columns(kind):
    Path("a.xyz").write_text(TABLES[kind])
    assert np.array_equal(read_scan("a.xyz").vertices, POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.0 2.0 3.O\n" + ROWS, "line 1 has something else where a number belongs"),
        ("1.5 2.5\n" + ROWS, "line 1 has no x, y and z"),
        ("Origin 0 0 0\n" + ROWS, "line 1 has 4 columns, unlike the rows below"),
        (ROWS + "1 2\n", "line 7 does not have the 3 columns"),
        (ROWS + "1 2 3,5\n", "line 7 seems to have decimal commas"),
        ("0 0 1,5\n0 1 2,5\n", "line 1 seems to have decimal commas"),
        ('"1,5","2,5","3,5"\n', "line 1 seems to have decimal commas"),
        ("a x y z b c\n" + lines(INDEXED), "has 4 columns, and the header names 6"),
        ('0,0,"1,200.5"\n', "line 1 seems to have .* commas in thousands"),
        ("id,x,y,z\n1,2,3,\n", "has 3 columns, and the header names 4"),
        ("id,x,y\n1,2,3\n", "names no column z"),
        ("Hello\n", "no rows of coordinates"),
    ],
    ids=range(12),
)
def test_a_doubtful_row_is_named_and_never_dropped(text, cause):
    Path("a.xyz").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_scan("a.xyz")


def test_other_files_with_these_suffixes_are_passed_over_or_named():
    Path("cloud.pts").write_text(ROWS)
    Path("marks.pts").write_text("version: 1\nn_points: 1\n{\n1 2\n}\n")
    Path("terrain.asc").write_text(f"NCOLS 3\nNROWS 6\n{ROWS}")
    assert find_scans([Path()]) == [Path("cloud.pts")]
    with pytest.raises(InputError, match="an Esri grid, not a point cloud"):
        read_scan("terrain.asc")

import io
import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fer3dnet import read_scan
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.scans.bnt import format_bnt
from tests.scans.samples import POINTS, SAMPLES, lines, pcd

ROUNDS = 60
GRID = POINTS.reshape(2, 3, 3)
WORDS = [
    b"0",
    b"-1",
    b"nan",
    b"1e300",
    b"0.5",
    b"2147483647",
    b"4294967296",
    b"9" * 18,
    b"9" * 5000,
]
BYTES = [b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\0\0\0\x10"]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


DEPTH = np.full((2, 3), 500, np.uint16)
FILES = {name: content for name, (content, _) in SAMPLES.items()} | {
    "grid.pcd": pcd("binary_compressed", rows=2),
    "grid.bnt": format_bnt(GRID, "a.png"),
    "grid.abs": f"2 rows\n3 columns\npixels\n{lines([[1] * 6, *POINTS.T])}".encode(),
    "depth.png": saved(lambda file: Image.fromarray(DEPTH).save(file, "PNG")),
    "depth.npy": saved(lambda file: np.save(file, DEPTH)),
}
CAMERA = {"width": 3, "height": 2, "intrinsic_matrix": [500, 0, 0, 0, 500, 0, 1, 1, 1]}


def damaged(content, rng):
    """Cut a file, overwrite or drop some bytes, or put a wild value in place of a number."""
    at, numbers = rng.integers(len(content)), list(re.finditer(rb"\d+", content))
    match rng.integers(5):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + rng.bytes(1) + content[at + 1 :]
        case 2:
            return content[:at] + content[at + rng.integers(1, 12) :]
        case 3 if numbers:
            start, end = numbers[rng.integers(len(numbers))].span()
            return content[:start] + WORDS[rng.integers(len(WORDS))] + content[end:]
    return content[:at] + BYTES[rng.integers(len(BYTES))] + content[at + 4 :]


@pytest.mark.filterwarnings("error", "default::ResourceWarning")
@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_sound_scan_or_an_input_error_in_little_memory(name):
    rng, path = np.random.default_rng(list(name.encode())), Path(name)
    Path("intrinsics.json").write_text(json.dumps(CAMERA))
    path.write_bytes(FILES[name])
    read_scan(path)  # Compiles what it needs, before memory is counted.
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            path.write_bytes(damaged(FILES[name], rng))
            if not isinstance(scan := attempt(read_scan, path), InputError):
                assert np.abs(scan.vertices).max() < 1e9
                assert np.isin(scan.triangles, range(len(scan.vertices))).all()
        assert tracemalloc.get_traced_memory()[1] < 150 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["big.ply", "compressed.pcd", "binary.stl", "binary.glb"])
def test_no_cut_of_a_binary_file_goes_unnoticed(name):
    for length in range(0, len(FILES[name]), 7):
        Path(name).write_bytes(FILES[name][:length])
        with pytest.raises(InputError):
            read_scan(name)

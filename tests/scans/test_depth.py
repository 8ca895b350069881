import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fer3dnet import InputError, Scan, read_scan
from fer3dnet.core.mesh import area_vectors
from fer3dnet.scans.read import find_scans, source_files

MATRIX = [500, 0, 0, 0, 250, 0, 2, 1, 1]
CAMERA = {"width": 5, "height": 4, "intrinsic_matrix": MATRIX}
DEPTH = np.full((4, 5), 500, np.uint16)
DEPTH[0, :2] = 0, 65535
POINTS = [[col - 2, 2 * (row - 1), 500] for row in range(4) for col in range(5)][2:]


def save(name, content):
    if name.endswith(".json"):
        Path(name).write_text(json.dumps(content))
    elif name.endswith(".png"):
        Image.fromarray(content).save(name)
    else:
        np.save(name, content)


@pytest.mark.parametrize("camera", ["a.json", "Intrinsics.JSON"])
@pytest.mark.parametrize(
    ("name", "depth"),
    [
        ("a.png", DEPTH),
        ("a.npy", DEPTH.astype(">u2")[..., None]),
        ("a.npy", np.asfortranarray(np.where(DEPTH == 500, 500, np.nan), "f4")),
    ],
)
def test_depths_become_points_in_the_cameras_frame(name, depth, camera):
    save(name, depth)
    Path(camera).write_text(json.dumps(CAMERA), "utf-8-sig")
    scan = read_scan(name)
    assert np.allclose(scan.vertices, POINTS)
    assert np.allclose(area_vectors(scan.vertices, scan.triangles), [[0, 0, -1]] * 21)
    assert source_files(Path(name)) == [Path(name), Path(camera)]


@pytest.mark.parametrize(
    "own",
    [
        CAMERA,
        {"intrinsic": CAMERA, "extrinsic": np.eye(4).ravel().tolist()},
        {**CAMERA, "intrinsic_matrix": np.reshape(MATRIX, (3, 3)).T.tolist()},
    ],
)
def test_an_images_own_camera_comes_before_its_folders(own):
    save("a.png", DEPTH)
    save("a.json", own)
    save("intrinsics.json", {**CAMERA, "width": 640})
    assert np.allclose(read_scan("a.png").vertices, POINTS)


@pytest.mark.parametrize(
    ("depth", "camera", "cause"),
    [
        (DEPTH, {"quality": 1}, "needs its camera's intrinsics, as a.json or intrinsics.json"),
        (DEPTH.astype("u1"), CAMERA, "one 16-bit channel"),
        (DEPTH.T, CAMERA, "a.json: it is for 5 x 4 pixels, not 4 x 5"),
        (DEPTH, {**CAMERA, "intrinsic_matrix": [0] * 9}, "a.json: its intrinsic_matrix is not"),
        (DEPTH, {**CAMERA, "intrinsic_matrix": [1, 2]}, "a.json: .* 9 numbers"),
        (0 * DEPTH, CAMERA, "no points"),
    ],
)
def test_an_unusable_depth_image_is_refused_with_the_cause(depth, camera, cause):
    save("a.png", depth)
    save("a.json", camera)
    with pytest.raises(InputError, match=f"^a.png: .*{cause}"):
        read_scan("a.png")


def test_arrays_of_points_need_no_camera_and_pickles_are_refused():
    grid = np.dstack([*np.mgrid[:4, :5], DEPTH])
    for array in (grid, grid.reshape(-1, 3)):
        save("a.npy", array)
        assert np.array_equal(read_scan("a.npy").vertices, Scan(array).vertices)
        assert np.array_equal(read_scan("a.npy").triangles, Scan(array).triangles)
    save("a.npy", grid.astype(object))
    with pytest.raises(InputError, match="its type is object"):
        read_scan("a.npy")


def test_a_search_takes_depth_images_and_passes_over_pictures_and_other_arrays():
    scans = {"a.png": DEPTH, "b.npy": DEPTH, "c.npy": np.ones((4, 5, 3))}
    scans["d.npy"] = np.ones((2000, 3))
    others = {
        "a.json": {"landmarks": []},
        "intrinsics.json": CAMERA,
        "texture.png": np.zeros((4, 5, 3), "u1"),
        "a.channels.png": DEPTH.astype("u1"),
        "a.channels.npy": np.zeros((7, 8, 8), "f4"),
        "colours.npy": np.zeros((4, 5, 3), "u1"),
        "landmarks.npy": np.ones((68, 3)),
        "triangles.npy": np.ones((2000, 3), int),
        "bare/grey.png": DEPTH,
        "bare/table.npy": DEPTH,
    }
    Path("bare").mkdir()
    for name, content in (scans | others).items():
        save(name, content)
    Path("e.png.gz").write_bytes(gzip.compress(Path("a.png").read_bytes()))
    assert list(map(str, find_scans([Path()]))) == [*scans, "e.png.gz"]
    with pytest.raises(InputError, match="only with its camera's intrinsics"):
        find_scans([Path("bare")])

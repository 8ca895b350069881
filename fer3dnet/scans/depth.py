"""Depth images (.png, .npy) with their cameras, and arrays of points (.npy)."""

import io
import json
import math
import re
import tokenize
from pathlib import Path

import numpy as np
from PIL import Image

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.scans.content import read_content, read_start, split_name
from fer3dnet.scans.grid import check_pixels
from fer3dnet.scans.headers import binary_values
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import frame_colours, picture_faults, pictures_named

_FOLDER_CAMERAS = ("intrinsics", "camera_intrinsic", "intrinsic")  # The last two are Open3D's.
_COLOUR_WORDS = ("color", "colour", "rgb")
_DEPTH_WORD = re.compile("depth", re.IGNORECASE)
_LEAST_CLOUD = 1000  # A shorter list of points that lies in a folder is likely to be landmarks.
_HEADER_BYTES = 2**14


def parse_png(content: bytes, path: Path, texture: bool = False) -> Scan:
    """Read 16-bit depths in mm."""
    if not _is_16_bit_grey(content):
        raise InputError("it is not a depth image, which is a PNG of one 16-bit channel")
    with picture_faults():
        picture = Image.open(io.BytesIO(content), formats=["PNG"])
        check_pixels(*picture.size)
        depth = np.asarray(picture)
    return _frame(_unprojected(depth, path), path, texture)


def parse_npy(content: bytes, path: Path, texture: bool = False) -> Scan:
    """Read (rows, cols) depths, (rows, cols, 3) organised points or (n, 3) points."""
    shape, is_fortran, dtype, start = _npy_header(content)
    array = binary_values(content, start, math.prod(shape), dtype)
    array = array.reshape(shape[::-1]).T if is_fortran else array.reshape(shape)
    if _is_points(shape):
        return _frame(array, path, texture and array.ndim == 3)
    if not _is_depth(shape):
        raise InputError(f"its shape is {shape}, not (rows, cols), (rows, cols, 3) or (n, 3)")
    check_pixels(*shape[:2])
    return _frame(_unprojected(array.reshape(shape[:2]), path), path, texture)


def is_depth_png(path: Path) -> bool:
    """Tell a depth image from a texture or another picture."""
    if split_name(path)[0].lower().endswith(tuple(f".{word}" for word in _COLOUR_WORDS)):
        return False
    return _is_16_bit_grey(read_start(path, _HEADER_BYTES)) and bool(camera_file(path))


def is_scan_npy(path: Path) -> bool:
    """Tell depths and points from other arrays, such as pictures, maps, indices and landmarks."""
    shape, _, dtype, _ = _npy_header(read_start(path, _HEADER_BYTES))
    if _is_points(shape):
        is_cloud = dtype.kind == "f" and shape[0] >= _LEAST_CLOUD
        return dtype.itemsize > 1 and (len(shape) == 3 or is_cloud)
    return dtype.itemsize > 1 and _is_depth(shape) and bool(camera_file(path))


def camera_file(image: Path) -> Path | None:
    """Find the image's own NAME.json if that describes a camera, or else its folder's camera.

    That of a folder named for depth may lie above it, beside its colour twin.
    """
    own = _json_beside(image, split_name(image)[0])
    if own and b"intrinsic_matrix" in read_start(own, _HEADER_BYTES):
        return own
    stems = [case(stem) for stem in _FOLDER_CAMERAS for case in (str, str.title, str.upper)]
    if not (camera := _json_beside(image, *stems)):
        folder = image.absolute().parent
        camera = _json_beside(folder, *stems) if _DEPTH_WORD.search(folder.name) else None
    return camera


def colour_file(frame: Path) -> Path | None:
    """Find a depth frame's colour image, beside it or in the colour twin of its depth folder."""
    folder, stem = frame.absolute().parent, split_name(frame)[0]
    words = [*_COLOUR_WORDS, *map(str.title, _COLOUR_WORDS), "RGB"]
    stems = [folder / f"{stem}.{word}" for word in words]
    for word in words:
        twin = folder.parent / _DEPTH_WORD.sub(word, folder.name)
        renamed = _DEPTH_WORD.sub(word, stem)
        stems += [folder / renamed, twin / renamed, twin / stem]
    own = folder / stem  # Last, as a picture of the same name may only be a preview.
    found = pictures_named([*(each for each in dict.fromkeys(stems) if each != own), own])
    return next(
        (each for each in found if not is_depth_png(each) and each != frame.absolute()), None
    )


def _json_beside(image: Path, *stems: str) -> Path | None:
    """Try the usual letter cases, as listing a folder of frames for each would take too long."""
    paths = (image.with_name(stem + suffix) for stem in stems for suffix in (".json", ".JSON"))
    return next(filter(Path.is_file, paths), None)


def _frame(points: Array, path: Path, texture: bool) -> Scan:
    picture = colour_file(path) if texture else None
    return Scan(points, colours=frame_colours(picture, *points.shape[:2]))


def _unprojected(depth: Array, path: Path) -> Floats:
    """Place each pixel in the camera's frame: x right, y down and z away."""
    if not (camera := camera_file(path)):
        raise InputError(
            f"a depth image needs its camera's intrinsics, as {split_name(path)[0]}.json or "
            "intrinsics.json beside it, with Open3D's width, height and intrinsic_matrix"
        )
    rows, cols = depth.shape
    try:
        with blaming(camera):
            (fx, skew, cx), (_, fy, cy), _ = _intrinsics(read_content(camera), cols, rows)
    except InputError as error:  # Batches list their failures by scan.
        raise InputError(f"its camera {error}") from None
    y = (np.arange(rows)[:, None] - cy) / fy
    x = (np.arange(cols) - cx - skew * y) / fx
    z = np.maximum(depth, 0, dtype=np.float64)
    return np.dstack([x * z, y * z, z])


def _intrinsics(text: bytes, width: int, height: int) -> Floats:
    """Return the (3, 3) matrix of Open3D's PinholeCameraIntrinsic or PinholeCameraParameters."""
    try:
        camera = json.loads(text)
        camera = camera.get("intrinsic", camera)
        size = int(camera["width"]), int(camera["height"])
        matrix = np.array(camera["intrinsic_matrix"], float).reshape(3, 3)
    except (ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise InputError(
            "it is not JSON with a width, a height and an intrinsic_matrix of 9 numbers"
        ) from None
    if size != (width, height):
        raise InputError(f"it is for {size[0]} x {size[1]} pixels, not {width} x {height}")
    # Open3D lists columns first and people list rows first; the zeros show which this is.
    matrix = matrix.T if np.tril(matrix, -1).any() else matrix
    is_pinhole = not np.tril(matrix, -1).any() and matrix[2, 2] == 1
    if not (is_pinhole and np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        raise InputError("its intrinsic_matrix is not [fx, 0, 0, 0, fy, 0, cx, cy, 1]")
    return matrix


def _npy_header(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype[np.generic], int]:
    """Return the shape, whether it is in Fortran's order, the type, and where the values start."""
    file, npy = io.BytesIO(content), np.lib.format
    try:
        is_first = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0(file) if is_first else npy.read_array_header_2_0(file)
    except (SyntaxError, TypeError, ValueError, tokenize.TokenError):
        raise InputError("it is cut short or is not a NumPy array") from None
    shape, is_fortran, dtype = header
    if dtype.kind not in "fiu" or min(shape, default=0) <= 0:
        raise InputError(f"it holds no numbers: its type is {dtype} and its shape is {shape}")
    return shape, is_fortran, dtype, file.tell()


def _is_16_bit_grey(png: bytes) -> bool:
    return png[12:16] == b"IHDR" and png[24:26] == b"\x10\x00"


def _is_points(shape: tuple[int, ...]) -> bool:
    return shape[1:] == (3,) or shape[2:] == (3,)


def _is_depth(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or shape[2:] == (1,)

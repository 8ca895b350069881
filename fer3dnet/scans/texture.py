"""The pictures that colour a scan."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import numpy as np
from PIL import Image

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.mesh import fan_triangles

MAX_PIXELS = 8192**2
KEPT_SIDE = 2048  # A face needs no more, and finer detail would only alias.
MAX_FOLDERS = 8
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".tga", ".tif", ".tiff", ".webp")
_ASPECT_TOLERANCE = 0.01  # As between 848 x 480 and 1920 x 1080, which cameras pair.
# Pillow hands some other formats to outside programs.
_FORMATS = ("BMP", "JPEG", "MPO", "PNG", "PPM", "TGA", "TIFF", "WEBP")


@dataclass(frozen=True, eq=False)
class Patch:
    """The triangles that one picture colours.

    Attributes:
        triangles: (k,) numbers of the scan's triangles.
        uv: (k, 3, 2) where their corners lie in the picture, from 0 to 1 from its top left.
        picture: (rows, cols, 3) 8-bit RGB, or the name by which the scan's file refers to it.
    """

    triangles: Indices
    uv: Floats
    picture: Array | str

    def renumbered(self, numbers: Indices) -> "Patch":
        """Give each of the scan's triangles a new number, or -1 to drop it."""
        own = numbers[self.triangles]
        return Patch(own[own >= 0], self.uv[own >= 0], self.picture)


def fanned_uv(points: Floats, corners: Indices) -> Floats:
    """Return the (m, 3, 2) `uv` of polygons ended by -1, whose (n, 2) points have v upward."""
    triangles = fan_triangles(corners)
    if triangles.size and not 0 <= triangles.min() <= triangles.max() < len(points):
        raise InputError(f"a polygon refers to a texture point outside the {len(points):,} given")
    return points[triangles] * [1, -1] + [0, 1]


def companion(scan: Path, name: str) -> Path | None:
    """Find a file that a scan names, in any letter case, but never outside the scan's folder.

    Exporters write absolute paths and addresses, of which only the last part can still be right.
    """
    path = PureWindowsPath(name.strip())
    parts = [part for part in path.parts if part not in (path.anchor, "..")][-MAX_FOLDERS:]
    for start in range(len(parts)):
        found = reduce(_child, parts[start:], scan.parent)
        if os.path.isfile(found):  # noqa: PTH113  # Unlike Path's, it survives any name.
            return found
    return None


def _child(folder: Path, name: str) -> Path:
    exact = folder / name
    if os.path.exists(exact) or not os.path.isdir(folder):  # noqa: PTH110, PTH112
        return exact
    return min(
        (path for path in folder.iterdir() if path.name.lower() == name.lower()), default=exact
    )


def pictures_named(stems: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that are one of `stems` with a picture's suffix, in either letter case."""
    suffixes = (*PICTURE_SUFFIXES, *map(str.upper, PICTURE_SUFFIXES))
    names = (f"{stem}{suffix}" for stem in stems for suffix in suffixes)
    return map(Path, filter(os.path.isfile, names))


def frame_colours(path: Path, rows: int, cols: int) -> Array:
    """Read a picture with a pixel for each point of a grid, resizing one of the same shape."""
    try:
        picture = read_picture(path)
        height, width, _ = picture.shape
        if abs(width * rows / (height * cols) - 1) > _ASPECT_TOLERANCE:
            raise InputError(f"it has not the shape of the scan's {cols} x {rows} pixels", path)
    except InputError as error:  # Batches list their failures by scan.
        raise InputError(f"its colour image {error}") from None
    return np.asarray(Image.fromarray(picture).resize((cols, rows), Image.Resampling.BILINEAR))


def read_picture(path: Path) -> Array:
    """Read a picture as (rows, cols, 3) 8-bit RGB."""
    with blaming(path), path.open("rb") as file:
        return decode_picture(file)


def decode_picture(file: BinaryIO) -> Array:
    """Decode a picture to (rows, cols, 3) 8-bit RGB."""
    with picture_faults():
        return _as_rgb(Image.open(file))


@contextmanager
def picture_faults() -> Iterator[None]:
    """Turn the errors with which Pillow meets a damaged picture into ours."""
    try:
        yield
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise InputError("it is cut short, too large or not a picture") from None


def _as_rgb(picture: Image.Image) -> Array:
    if picture.format not in _FORMATS:
        raise InputError(f"a texture must be one of {', '.join(_FORMATS)}, not {picture.format}")
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(f"the texture has over {MAX_PIXELS:,} pixels")
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
        picture = Image.fromarray((np.asarray(picture) // 256).astype(np.uint8))
    return np.array(picture.convert("RGB").reduce(-(-max(picture.size) // KEPT_SIDE)))

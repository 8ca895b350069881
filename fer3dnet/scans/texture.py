"""The pictures that colour a scan."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import numpy as np
from PIL import Image

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.mesh import fan_triangles
from fer3dnet.scans.results import origin

MAX_PIXELS = 8192**2
KEPT_SIDE = 2048  # A face needs no more, and finer detail would only alias.
MAX_FOLDERS = 8
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".tga", ".tif", ".tiff", ".webp")
# Deep pictures do not say how many of their bits are used, so the brightest value must.
_WHITES = (255, 1023, 4095, 65535)
_UDIM = re.compile(r"<UDIM>|(?<!\d)1001(?=\D*$)", re.IGNORECASE)
# Pillow hands some other formats to outside programs.
_FORMATS = ("BMP", "JPEG", "MPO", "PNG", "PPM", "TGA", "TIFF", "WEBP")

log = logging.getLogger(__name__)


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


def udim_tiles(patch: Patch, scan: Path) -> list[Patch]:
    """Split a patch whose picture is a set of UDIM tiles, numbered 1001 + u + 10 v."""
    if not isinstance(name := patch.picture, str) or not (found := [*_UDIM.finditer(name)]):
        return [patch]
    before, after = name[: found[-1].start()], name[found[-1].end() :]
    u, v = np.floor(np.nan_to_num(patch.uv.mean(1)) * [1, -1] + [0, 1]).clip(0, [9, 99]).T
    numbers = (1001 + u + 10 * v).astype(int)
    tiles = {number: f"{before}{number}{after}" for number in np.unique(numbers).tolist()}
    if not any(companion(scan, tile) for tile in tiles.values() if tile != name):
        return [patch]  # The number is only part of its name, and the picture repeats.
    return [
        Patch(patch.triangles[numbers == number], patch.uv[numbers == number], tile)
        for number, tile in tiles.items()
    ]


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
    """Yield the pictures that have one of the `stems`, but for those that a command drew."""
    suffixes = (*PICTURE_SUFFIXES, *map(str.upper, PICTURE_SUFFIXES))
    names = (f"{stem}{suffix}" for stem in stems for suffix in suffixes)
    return (file for file in map(Path, filter(os.path.isfile, names)) if not origin(file).command)


def frame_colours(path: Path | None, rows: int, cols: int) -> Array | None:
    """Read a grid's colour image, if it has one that is aligned, with a pixel for each point."""
    if not path:
        return None
    try:
        with blaming(path), path.open("rb") as file, picture_faults():
            if (size := Image.open(file).size) == (cols, rows):
                return np.array(_as_rgb(file))
    except InputError as error:  # Batches list their failures by scan.
        raise InputError(f"its colour image {error}") from None
    _warn_unaligned(path.absolute().parent, size, (cols, rows))
    return None


@cache  # Once for a recording, not for each frame.
def _warn_unaligned(folder: Path, colour: tuple[int, int], depth: tuple[int, int]) -> None:
    log.warning(
        "%s: colour images of %d x %d pixels are not aligned to depths of %d x %d, and give no "
        "colour. Save them aligned, as the camera's software can",
        folder, *colour, *depth,
    )  # fmt: skip


def read_picture(path: Path) -> Array:
    """Read a picture as (rows, cols, 3) 8-bit RGB."""
    with blaming(path), path.open("rb") as file:
        return decode_picture(file)


def decode_picture(file: BinaryIO) -> Array:
    """Decode a picture to (rows, cols, 3) 8-bit RGB."""
    with picture_faults():
        picture = _as_rgb(file)
        return np.array(picture.reduce(-(-max(picture.size) // KEPT_SIDE)))


@contextmanager
def picture_faults() -> Iterator[None]:
    """Turn the errors with which Pillow meets a damaged picture into ours."""
    try:
        yield
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise InputError("it is cut short, too large or not a picture") from None


def _as_rgb(file: BinaryIO) -> Image.Image:
    picture = Image.open(file)
    if picture.format not in _FORMATS:
        raise InputError(f"a texture must be one of {', '.join(_FORMATS)}, not {picture.format}")
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(f"the texture has over {MAX_PIXELS:,} pixels")
    if picture.mode[0] in "IF":  # Pillow would clip these values, not scale them.
        return _eight_bits(np.asarray(picture)).convert("RGB")
    if ";16" in str(picture.tile) and picture.format in ("PNG", "TIFF"):
        import cv2  # Pillow keeps only the upper byte, of which 12 bits leave next to nothing.

        file.seek(0)
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        if (bgr := cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)) is not None:
            return _eight_bits(bgr[..., ::-1])
    return picture.convert("RGB")


def _eight_bits(values: Array) -> Image.Image:
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0)
    white = next((white for white in _WHITES if levels.max() <= white), levels.max())
    # Fractions may have highlights above 1, so most of them decide.
    if values.dtype.kind == "f" and 2 * (levels > 1).sum() <= (levels > 0).sum():
        white = 1
    levels *= 255 / white
    return Image.fromarray(levels.clip(0, 255, out=levels).round(out=levels).astype(np.uint8))

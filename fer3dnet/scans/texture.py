"""The pictures that colour a scan."""

import io
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.scans.mesh import fan_triangles

MAX_PIXELS = 8192**2


@dataclass(frozen=True, eq=False)
class Patch:
    """The triangles that one picture colours.

    Attributes:
        triangles: (k,) numbers of the scan's triangles.
        uv: (k, 3, 2) where their corners lie in the picture, from 0 to 1 from its top left.
        picture: The picture, or the name by which the scan's file refers to it.
    """

    triangles: Indices
    uv: Floats
    picture: Image.Image | str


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
    parts = PureWindowsPath(name.strip()).parts
    for start in range(len(parts)):
        found: Path | None = scan.parent
        for part in parts[start:]:
            inside = sorted(found.iterdir()) if found and found.is_dir() else []
            found = next((path for path in inside if path.name.lower() == part.lower()), None)
        if found and found.is_file():
            return found
    return None


def read_picture(path: Path) -> Image.Image:
    """Read a picture as greys."""
    with blaming(path):
        content = path.read_bytes()
        try:
            return as_grey(Image.open(io.BytesIO(content)))
        except (OSError, SyntaxError, Image.DecompressionBombError):
            raise InputError("it is cut short or is not a picture") from None


def as_grey(picture: Image.Image) -> Image.Image:
    """Decode a picture to 8-bit greys."""
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(f"the texture has over {MAX_PIXELS:,} pixels")
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
        return Image.fromarray((np.asarray(picture) // 256).astype(np.uint8))
    return picture.convert("L")

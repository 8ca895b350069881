"""Stanford polygon files (.ply), as text and in both byte orders."""

import os
import re
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel
from fer3dnet.core.mesh import checked_triangles
from fer3dnet.scans.headers import header_count, header_lines
from fer3dnet.scans.numbers import plain_text, read_to_end
from fer3dnet.scans.polygons import joined_triangles, packed_triangles, polygon_triangles
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import Patch

_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4", "uint32": "u4",
    "int64": "i8", "uint64": "u8",
    "float": "f4", "double": "f8", "float16": "f2", "float32": "f4", "float64": "f8",
}  # fmt: skip
_COLOURS = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
_UVS = ("s t", "u v", "texture_u texture_v")
_SPLAT = "opacity scale_0 rot_0"
_LEAST_OPACITY = -1  # A logit, of 27%. Fainter Gaussian splats are haze, not surface.
_PICTURE = re.compile(rb"comment[ \t]+TextureFile[ \t]+([^\r\n]+)", re.IGNORECASE)


@dataclass
class _Element:
    """A table. Each property has a name, a type, and the type of its length if it is a list."""

    name: str
    rows: int
    properties: list[tuple[str, str, str]] = field(default_factory=list)

    def places(self, *spellings: str, is_list: bool = False) -> list[int]:
        """Return the places of the first group of names that it has in full, if any."""
        names = [name if bool(length) == is_list else "" for name, _, length in self.properties]
        groups = (group for group in map(str.split, spellings) if {*group} <= {*names})
        return list(map(names.index, next(groups, [])))

    def find(self, *names: str, is_list: bool) -> int:
        for place, (name, _, length) in enumerate(self.properties):
            if name in names and bool(length) == is_list:
                return place
        raise InputError(
            f"its {self.name} element has no {'list' if is_list else 'number'} named {names[0]}"
        )


def parse_ply(content: bytes, texture: bool = False, picture: str = "") -> Scan:
    """Read vertices, faces, triangle strips and any colour, and pass over all other elements.

    If it names no picture, the texture is the one named `picture`.
    """
    order, elements, start = _header(content)
    if order:
        body = _Body(np.frombuffer(content, np.uint8, offset=start), order)
    else:
        text = plain_text(content)
        body = _Body(read_to_end(text, _header(text)[2]), order)
    vertices, triangles = np.empty((0, 3)), []
    paint = _Paint(content[:start], picture) if texture else None
    for element in (each for each in elements if each.rows and each.properties):
        if paint:
            paint.read(body, element)
        if element.name == "vertex":
            axes = [element.find(axis, is_list=False) for axis in "xyz"]
            columns = body.read(element, *axes, *element.places(_SPLAT)[:1])
            vertices = np.stack([values for values, _ in columns[:3]], 1, dtype=np.float64)
            for opacity, _ in columns[3:]:
                vertices[opacity < _LEAST_OPACITY] = np.nan
        elif element.name in ("face", "tristrips"):
            place = element.find("vertex_indices", "vertex_index", is_list=True)
            [(corners, ends)] = body.read(element, place)
            split = packed_triangles if element.name == "face" else _strip_triangles
            triangles.append(split(corners, ends))
        else:
            body.read(element)
    if not order and body.at < len(body.units):
        raise InputError("it has more numbers than its header describes")
    joined = joined_triangles(triangles)
    if not paint:
        return Scan(vertices, joined)
    return Scan(vertices, joined, texture=paint.patches(joined), colours=paint.colours)


def format_ply(vertices: Floats, triangles: Indices) -> bytes:
    """Write (n, 3) vertices, in single precision, and (m, 3) triangles as a binary PLY file."""
    faces = np.empty(len(triangles), [("length", "u1"), ("corners", "<i4", 3)])
    faces["length"], faces["corners"] = 3, triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return header.encode() + vertices.astype("<f4").tobytes() + faces.tobytes()


def _header(content: bytes) -> tuple[str, list[_Element], int]:
    """Return the byte order, which is empty for text, the elements, and where they start."""
    lines, start = header_lines(content, "end_header", "PLY")
    order, elements = None, []
    for words in lines:
        match words:
            case ["format", name, *_] if name in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name]
            case ["element", name, rows]:
                elements.append(_Element(name, header_count(rows)))
            case ["property", kind, name, *_] if elements and kind in _TYPES:
                elements[-1].properties.append((name, _TYPES[kind], ""))
            case ["property", "list", length, kind, name] if (
                elements and "f" not in _TYPES.get(length, "f") and kind in _TYPES
            ):
                elements[-1].properties.append((name, _TYPES[kind], _TYPES[length]))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has a line that is not PLY: {' '.join(words)[:60]!r}")
    if order is None:
        raise InputError("its header has no line that gives the format")
    return order, elements, start


def _strip_triangles(corners: Array, ends: Indices) -> Indices:
    """Split strips, each of which ends with its row or at a -1."""
    breaks = np.flatnonzero(corners == -1)
    starts = np.sort(np.r_[0, ends[:-1], breaks + 1])
    return polygon_triangles(corners, starts, np.sort(np.r_[ends, breaks]), strips=True)


class _Body:
    """Reads the elements in turn from `units`: the bytes of a binary file, or a text's numbers."""

    def __init__(self, units: Array, order: str) -> None:
        self.units, self.order, self.at = units, order, 0

    def read(self, element: _Element, *wanted: int) -> list[tuple[Array, Indices]]:
        """Return the values of each wanted property, and for a list where each row's end."""
        sizes = np.array([[self._size(kind) for kind in each[1:]] for each in element.properties])
        # The least that each property takes of a row is its length, or else its one value.
        offsets = np.r_[0, np.where(sizes[:, 1], sizes[:, 1], sizes[:, 0]).cumsum()].tolist()
        rest, end = self.units[self.at :], element.rows * offsets[-1]
        found: list[tuple[Array, Indices]] = []
        if end <= len(rest) and sizes[:, 1].any():
            for place in wanted or [-1]:
                values, ends, end = _walk(rest, element.rows, sizes, place, self.order == ">")
                found.append((values, ends))
        elif end <= len(rest):
            table, no_ends = rest[:end].reshape(element.rows, -1), np.empty(0, np.int32)
            found = [(table[:, offsets[place] : offsets[place + 1]], no_ends) for place in wanted]
        if not 0 <= end <= len(rest):
            raise InputError(f"it is cut short within its {element.rows:,} {element.name} rows")
        self.at += end
        kinds = [self.order + element.properties[at][1] if self.order else "f8" for at in wanted]
        return [
            (values.view(kind).reshape(-1), ends)
            for (values, ends), kind in zip(found, kinds, strict=False)
        ]

    def _size(self, kind: str) -> int:
        """Return how many units a value of this type takes."""
        return 0 if not kind else int(kind[1]) if self.order else 1


class _Paint:
    """Gathers the vertices' colours, and the texture that MeshLab's TextureFile comments name."""

    def __init__(self, header: bytes, picture: str) -> None:
        named = [os.fsdecode(name.strip()) for name in _PICTURE.findall(header)]
        self.pictures = named or ([picture] if picture else [])
        self.colours: Array | None = None
        self._vertex_uv: Floats | None = None
        self._corner_uv: Floats | None = None
        self._owners: Array | None = None  # Each triangle's picture, if there are several.

    def read(self, body: _Body, element: _Element) -> None:
        """Read from the element at which `body` stands, and leave it standing there."""

        def table(places: list[int]) -> Array:
            return np.stack([values for values, _ in copy(body).read(element, *places)], 1)

        if element.name == "vertex":
            self.colours = table(places) if (places := element.places(*_COLOURS)) else None
            self._vertex_uv = table(places) if (places := element.places(*_UVS)) else None
        elif element.name == "face" and (places := element.places("texcoord", is_list=True)):
            [(values, ends)] = copy(body).read(element, *places)
            points = values[: len(values) // 2 * 2].reshape(-1, 2)
            self._corner_uv = points[packed_triangles(np.arange(len(points)), ends // 2)]
            if places := element.places("texnumber"):
                counts = np.maximum(np.diff(ends // 2, prepend=0) - 2, 0)
                self._owners = np.repeat(table(places)[:, 0], counts)

    def patches(self, triangles: Indices) -> tuple[Patch, ...]:
        uv = self._corner_uv
        if uv is None and self._vertex_uv is not None:
            uv = self._vertex_uv[checked_triangles(triangles, len(self._vertex_uv))]
        if uv is None or not self.pictures:
            return ()
        if len(uv) != len(triangles):
            raise InputError("its faces' texcoord lists do not fit their corners")
        owners = np.zeros(len(uv)) if self._owners is None else self._owners
        chosen = ((np.flatnonzero(owners == at), name) for at, name in enumerate(self.pictures))
        return tuple(
            Patch(own, uv[own] * [1, -1] + [0, 1], name) for own, name in chosen if len(own)
        )


@kernel
def _walk(
    units: Array, rows: int, sizes: Indices, wanted: int, big_endian: bool
) -> tuple[Array, Indices, int]:
    """Gather one property from rows of varying length.

    `sizes` has, for each property, the size of a value and that of its length, or 0 if no list.

    Returns:
        Its units, the count of its values up to the end of each row, and the end of the element,
        which is -1 if that lies past the end of the file.
    """
    gathered, ends = np.empty(len(units), units.dtype), np.empty(rows, np.int32)
    at = count = values = 0
    for row in range(rows):
        for place in range(len(sizes)):
            size, prefix, length = sizes[place, 0], sizes[place, 1], 1.0
            if at + prefix > len(units):
                return gathered[:0], ends, -1
            for byte in range(prefix):
                unit = units[at + (byte if big_endian else prefix - 1 - byte)]
                length = 256 * length + unit if byte else float(unit)
            at += prefix
            if not 0 <= length * size <= len(units) - at:
                return gathered[:0], ends, -1
            span = int(length) * size
            if place == wanted:
                for step in range(span):
                    gathered[np.uint64(count + step)] = units[np.uint64(at + step)]
                count, values = count + span, values + int(length)
            at += span
        ends[row] = values
    return gathered[:count], ends, at

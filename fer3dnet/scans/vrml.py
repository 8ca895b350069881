"""VRML 2.0 meshes (.wrl), as BU-3DFE and BU-4DFE have them."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.mesh import fan_triangles, transformed
from fer3dnet.scans.numbers import read_numbers
from fer3dnet.scans.scan import Scan, checked_triangles
from fer3dnet.scans.texture import Patch, fanned_uv

MAX_DEPTH = 100
MAX_TOKENS = 500_000

_TOKEN = re.compile(rb'(?:[\s,]+|#[^\r\n]*)*+("(?:[^"\\]|\\.)*+"|[^\s,#"{}\[\]]+|\S|\Z)')
_NUMBER_START = re.compile(rb"[-+.0-9]")
_NOT_READ = {b"PROTO", b"EXTERNPROTO"}


@dataclass
class _Node:
    kind: bytes
    numbers: dict[bytes, Floats] = field(default_factory=dict)
    url: str = ""
    children: list["_Node"] = field(default_factory=list)


def parse_vrml(text: bytes, texture: bool = False) -> Scan:
    """Join every IndexedFaceSet of a file, each moved by the Transforms above it."""
    text = text.removeprefix(codecs.BOM_UTF8)
    if re.match(rb"\s*#VRML\s+V1", text, re.IGNORECASE):
        raise InputError("this is VRML 1.0; convert it to VRML 2.0, OBJ or PLY")
    vertices, count = [], 0
    triangles: list[Indices] = []
    patches: list[Patch] = []
    for points, mesh, url in _meshes(_Parser(text).node(b"", 0), np.eye(4), ""):
        own = checked_triangles(fan_triangles(_indices(mesh, b"coordIndex")), len(points))
        if texture and url and (uv := _uv(mesh)) is not None:
            if len(uv) != len(own):
                raise InputError("its texCoordIndex and coordIndex do not list the same polygons")
            patches.append(Patch(sum(map(len, triangles)) + np.arange(len(own)), uv, url))
        triangles.append(own + count)
        vertices.append(points)
        count += len(points)
    if not vertices:
        raise InputError("it holds no VRML IndexedFaceSet with points")
    return Scan(np.concatenate(vertices), np.concatenate(triangles), texture=tuple(patches))


def format_vrml(
    vertices: Floats, corners: Indices, picture: str = "", uv: Floats | None = None
) -> str:
    """Write (n, 3) vertices and polygons, each ended by -1, as BU-3DFE lays them out.

    `uv` is the (corners, 2) place of each corner in the `picture`, from its top left.
    """
    appearance = coordinates = ""
    if uv is not None:
        appearance = f'appearance Appearance {{ texture ImageTexture {{ url "{picture}" }} }}\n'
        places, own = np.unique(uv * [1, -1] + [0, 1], axis=0, return_inverse=True)
        coordinates = (
            f"texCoord TextureCoordinate {{ point [\n{_rows(places)}\n] }}\n"
            f"texCoordIndex [\n{_polygons(np.where(corners < 0, -1, own))}\n]\n"
        )
    return (
        "#VRML V2.0 utf8\n#Simulated by fer3dnet\n"
        f"DEF Tricorder_object Transform {{ children [ Shape {{ {appearance}"
        f"geometry IndexedFaceSet {{\ncoord Coordinate {{ point [\n{_rows(vertices)}\n] }}\n"
        f"coordIndex [\n{_polygons(corners)}\n]\n{coordinates}}} }} ] }}\n"
    )


def _rows(points: Floats) -> str:
    row = " ".join(["%g"] * points.shape[1])
    return ",\n".join([row] * len(points)) % tuple(points.ravel().tolist())


def _polygons(corners: Indices) -> str:
    return " ".join(map(str, corners.tolist())).replace("-1 ", "-1,\n")


class _Parser:
    """Keeps a scene's nesting and its numeric fields, and passes over the rest."""

    def __init__(self, text: bytes) -> None:
        self.text, self.at, self.tokens = text, 0, 0

    def token(self) -> re.Match[bytes]:
        self.tokens += 1
        if self.tokens > MAX_TOKENS:
            raise InputError(f"it has over {MAX_TOKENS:,} VRML words and brackets")
        match = _TOKEN.match(self.text, self.at)
        assert match, "the pattern matches anywhere"
        self.at = match.end()
        return match

    def node(self, kind: bytes, depth: int) -> _Node:
        if depth > MAX_DEPTH:
            raise InputError(f"its VRML nodes are nested over {MAX_DEPTH} deep")
        node, name, previous = _Node(kind), b"", b""
        while (word := (match := self.token())[1]) not in (b"}", b""):
            if word == b"{":
                node.children.append(self.node(name, depth + 1))
            elif _NUMBER_START.match(word) and previous != b"DEF":
                node.numbers[name], self.at = read_numbers(self.text, match.start(1))
                if self.at == match.start(1):
                    raise self.not_a_number(word)
            elif word in _NOT_READ or (word == b"USE" and name in (b"coord", b"geometry")):
                raise InputError(f"VRML's {word.decode()} is not supported; export a plain mesh")
            elif name == b"url" and word.startswith(b'"'):
                node.url = node.url or os.fsdecode(word[1:-1])
            elif word != b"[":
                if name in (b"point", b"coordIndex") and word != b"]":
                    raise self.not_a_number(word)
                name = word
            previous = word
        if depth and not word:
            raise InputError("the file is cut short: it ends inside a VRML node")
        if word and not depth:
            raise InputError("it is not VRML: a } closes nothing")
        return node

    def not_a_number(self, word: bytes) -> InputError:
        if self.text.find(b"]", self.at) < 0:
            return InputError("the file is cut short: it ends inside a list of numbers")
        line = self.text.count(b"\n", 0, self.at) + 1
        return InputError(f"line {line} has {word[:20].decode('latin-1')!r} where a number belongs")


def _meshes(node: _Node, placement: Floats, url: str) -> Iterator[tuple[Floats, _Node, str]]:
    """Yield each mesh's placed points, its node, and the name of its picture if it has one."""
    if node.kind == b"Transform" and node.numbers:
        placement = placement @ _transform(node.numbers)
    if node.kind == b"Shape":
        url = next((each.url for part in node.children for each in part.children if each.url), "")
    for child in node.children:
        if node.kind == b"IndexedFaceSet" and child.kind == b"Coordinate":
            yield transformed(_points(child, 3), placement), node, url
        else:
            yield from _meshes(child, placement, url)


def _points(node: _Node, size: int) -> Floats:
    numbers = node.numbers.get(b"point", np.empty(0))
    if len(numbers) % size:
        raise InputError(f"its {len(numbers):,} coordinates do not make whole points")
    return numbers.reshape(-1, size)


def _indices(mesh: _Node, name: bytes) -> Indices:
    return mesh.numbers.get(name, np.empty(0)).clip(-2, 2**40).astype(np.int64)


def _uv(mesh: _Node) -> Floats | None:
    """Without an index list of their own, texture points go with the vertices."""
    index = b"texCoordIndex" if b"texCoordIndex" in mesh.numbers else b"coordIndex"
    own = (child for child in mesh.children if child.kind == b"TextureCoordinate")
    return next((fanned_uv(_points(child, 2), _indices(mesh, index)) for child in own), None)


def _transform(fields: dict[bytes, Floats]) -> Floats:
    """Return a Transform node's (4, 4) matrix."""
    from scipy.spatial.transform import Rotation  # Slow to import, and seldom needed.

    def value(name: bytes, default: tuple[float, ...]) -> Floats:
        numbers = fields.get(name, np.array(default))
        if len(numbers) != len(default):
            raise InputError(f"a Transform's {name.decode()} needs {len(default)} numbers")
        return numbers

    def turn(name: bytes) -> Floats:
        *axis, angle = value(name, (0, 0, 1, 0))
        return Rotation.from_rotvec(np.divide(axis, np.linalg.norm(axis) or 1) * angle).as_matrix()

    stretch, centre = turn(b"scaleOrientation"), value(b"center", (0, 0, 0))
    linear = turn(b"rotation") @ stretch @ np.diag(value(b"scale", (1, 1, 1))) @ stretch.T
    shift = value(b"translation", (0, 0, 0)) + centre - linear @ centre
    return np.block([[linear, shift[:, None]], [np.eye(4)[3]]])

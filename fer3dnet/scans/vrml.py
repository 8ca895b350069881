"""VRML 2.0 meshes (.wrl), as BU-3DFE and BU-4DFE have them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import fan_triangles, transformed
from fer3dnet.scans.numbers import COMMA_IN_NUMBER, bad_line, plain_text, read_numbers
from fer3dnet.scans.polygons import whole_numbers
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.scene import Scene
from fer3dnet.scans.texture import Patch, fanned_uv

MAX_DEPTH = 100
MAX_TOKENS = 500_000
MAX_NODES = 200_000  # Counting one again for each USE.

_TOKEN = re.compile(rb'(?:[\s,]+|#[^\r\n]*)*+("(?:[^"\\]|\\.)*+"|[^\s,#"{}\[\]]+|\S|\Z)')
_NUMBER_START = re.compile(rb"[-+.0-9]|(?:nan|inf)$", re.IGNORECASE)
# Commas are white space here, but no writer puts one in the middle of every point.
_DECIMAL_COMMAS = re.compile(COMMA_IN_NUMBER + rb"[ \t]+" + COMMA_IN_NUMBER)
_POINTS = (b"Coordinate", b"point")
# Skipped unless the texture is wanted, as they can be half of a file.
_TEXTURE_LISTS = {(b"TextureCoordinate", b"point"), (b"IndexedFaceSet", b"texCoordIndex")}
_NOT_READ = {b"PROTO", b"EXTERNPROTO"}


@dataclass
class _Node:
    kind: bytes
    numbers: dict[bytes, Floats] = field(default_factory=dict)
    url: str = ""
    children: list["_Node"] = field(default_factory=list)
    size: int = 1  # The nodes in its tree, and the levels below it, with every USE expanded.
    height: int = 0

    def adopt(self, child: "_Node") -> None:
        self.children.append(child)
        self.size, self.height = self.size + child.size, max(self.height, child.height + 1)
        if self.size > MAX_NODES:
            raise InputError(f"it expands to over {MAX_NODES:,} VRML nodes")
        _check_depth(self.height)

    def shown(self) -> list["_Node"]:
        """Return the children that a viewer draws when it is close."""
        if self.kind == b"LOD":
            return self.children[:1]
        if self.kind == b"Switch":
            choice = whole_numbers(self.numbers.get(b"whichChoice", np.array([-1])))[0]
            return [self.children[choice]] if 0 <= choice < len(self.children) else []
        return self.children

    @cached_property
    def matrix(self) -> Floats:
        return _transform(self.numbers)


def parse_vrml(text: bytes, texture: bool = False) -> Scan:
    """Join the IndexedFaceSets and PointSets that a file shows, each moved by its Transforms."""
    text = plain_text(text)
    if re.match(rb"\s*#VRML\s+V1", text, re.IGNORECASE):
        raise InputError("this is VRML 1.0; convert it to VRML 2.0, OBJ or PLY")
    root = _Parser(text, texture).node(b"", 0)
    scene, shapes = Scene(len(text)), list(_shapes(root, np.eye(4), ""))
    if not shapes:
        raise InputError("it shows no VRML IndexedFaceSet or PointSet with points")
    for points, placement, mesh, url in shapes:
        corners, patches = _indices(mesh, b"coordIndex"), []
        scene.reserve(len(points) + len(corners))
        triangles = fan_triangles(corners)
        if texture and url and (uv := _uv(mesh)) is not None:
            if len(uv) != len(triangles):
                raise InputError("its texCoordIndex and coordIndex do not list the same polygons")
            patches.append(Patch(np.arange(len(uv)), uv, url))
        scene.add(transformed(points, placement), triangles, patches)
    return scene.scan()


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

    def __init__(self, text: bytes, texture: bool) -> None:
        self.text, self.at, self.tokens = text, 0, 0
        self.unwanted = set() if texture else _TEXTURE_LISTS
        self.defined: dict[bytes, _Node] = {}

    def token(self) -> re.Match[bytes]:
        self.tokens += 1
        if self.tokens > MAX_TOKENS:
            raise InputError(f"it has over {MAX_TOKENS:,} VRML words and brackets")
        match = _TOKEN.match(self.text, self.at)
        assert match, "the pattern matches anywhere"
        self.at = match.end()
        return match

    def node(self, kind: bytes, depth: int) -> _Node:
        _check_depth(depth)
        node, name, label, is_proxy = _Node(kind), b"", b"", False
        while (word := (match := self.token())[1]) not in (b"}", b""):
            if word in (b"{", b"USE"):
                child = self.node(name, depth + 1) if word == b"{" else self.used()
                self.defined[label] = child
                if not is_proxy:  # A Collision's proxy is never drawn.
                    node.adopt(child)
                label, is_proxy = b"", False
            elif word == b"DEF":
                label = self.token()[1]
            elif _NUMBER_START.match(word):
                node.numbers[name] = self.numbers(match, is_points=(kind, name) == _POINTS)
            elif word in _NOT_READ:
                raise InputError(f"VRML's {word.decode()} is not supported; export a plain mesh")
            elif name == b"url" and word.startswith(b'"'):
                node.url = node.url or os.fsdecode(word[1:-1])
            elif word == b"[":
                if (kind, name) in self.unwanted:
                    self.skip_list()
            else:
                if name in (b"point", b"coordIndex") and word != b"]":
                    raise self.not_a_number(word)
                name, is_proxy = word, word == b"proxy" or (is_proxy and word != b"NULL")
        if depth and not word:
            raise InputError("the file is cut short: it ends inside a VRML node")
        if word and not depth:
            raise InputError("it is not VRML: a } closes nothing")
        return node

    def skip_list(self) -> None:
        """Move to the list's end, unless a comment might hide that."""
        end = self.text.find(b"]", self.at)
        if end >= 0 and self.text.find(b"#", self.at, end) < 0:
            self.at = end

    def used(self) -> _Node:
        if not (name := self.token()[1]) or name not in self.defined:
            raise bad_line(self.text, self.at, "has a USE of a name that no DEF above it gives")
        return self.defined[name]

    def numbers(self, first: re.Match[bytes], is_points: bool) -> Floats:
        numbers, self.at = read_numbers(self.text, start := first.start(1))
        # What stopped the list must not be taken for the start of another.
        if self.at == start or re.match(rb"[-+.0-9]", self.text[self.at : self.at + 1]):
            raise self.not_a_number(self.token()[1])
        may_have_commas = is_points and self.text.find(b".", start, self.at) < 0
        if may_have_commas and (found := _DECIMAL_COMMAS.search(self.text, start, self.at)):
            raise bad_line(self.text, found.start(), "has commas")
        return numbers

    def not_a_number(self, word: bytes) -> InputError:
        if self.text.find(b"]", self.at) < 0:
            return InputError("the file is cut short: it ends inside a list of numbers")
        shown = word[:20].decode(errors="replace")
        return bad_line(self.text, self.at, f"has {shown!r} where a number belongs")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"its VRML nodes are nested over {MAX_DEPTH} deep")


def _shapes(
    node: _Node, placement: Floats, url: str
) -> Iterator[tuple[Floats, Floats, _Node, str]]:
    """Yield each shape's points, their placement, its geometry node and its picture's name."""
    if node.kind == b"Transform" and node.numbers:
        placement = placement @ node.matrix
    if node.kind == b"Shape":
        url = next((each.url for part in node.children for each in part.children if each.url), "")
    for child in node.shown():
        if node.kind in (b"IndexedFaceSet", b"PointSet") and child.kind == b"Coordinate":
            yield _points(child, 3), placement, node, url
        else:
            yield from _shapes(child, placement, url)


def _points(node: _Node, size: int) -> Floats:
    numbers = node.numbers.get(b"point", np.empty(0))
    if len(numbers) % size:
        raise InputError(f"its {len(numbers):,} coordinates do not make whole points")
    return numbers.reshape(-1, size)


def _indices(mesh: _Node, name: bytes) -> Indices:
    return whole_numbers(mesh.numbers.get(name, np.empty(0))).astype(np.int64)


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
        if len(numbers) != len(default) or not np.isfinite(numbers).all():
            raise InputError(f"a Transform's {name.decode()} needs {len(default)} numbers")
        return numbers

    def turn(name: bytes) -> Floats:
        *axis, angle = value(name, (0, 0, 1, 0))
        return Rotation.from_rotvec(np.divide(axis, np.linalg.norm(axis) or 1) * angle).as_matrix()

    stretch, centre = turn(b"scaleOrientation"), value(b"center", (0, 0, 0))
    linear = turn(b"rotation") @ stretch @ np.diag(value(b"scale", (1, 1, 1))) @ stretch.T
    shift = value(b"translation", (0, 0, 0)) + centre - linear @ centre
    return np.block([[linear, shift[:, None]], [np.eye(4)[3]]])

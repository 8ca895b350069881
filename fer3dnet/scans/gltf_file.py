"""The JSON, buffers and accessors of a glTF 2.0 file (.gltf, .glb)."""

import base64
import json
import re
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from fer3dnet.core.arrays import Array
from fer3dnet.core.errors import InputError
from fer3dnet.scans.content import check_size
from fer3dnet.scans.headers import binary_values
from fer3dnet.scans.scene import Scene
from fer3dnet.scans.texture import companion

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class GltfFile:
    """A file's parts by their indices. A malformed one raises whatever Python's types raise.

    Attributes:
        json: Its description.
        buffer_files: The neighbouring file of each buffer that has one.
        scene: Where its meshes are collected, whose bound covers all arrays that are read.
    """

    def __init__(self, content: bytes, path: Path) -> None:
        text, self._binary = _chunks(content)
        self.json = json.loads(bytes(text), parse_float=_number)
        if not str(self.json["asset"]["version"]).startswith("2"):
            raise InputError("only version 2 of glTF is supported")
        self.buffer_files = {
            index: _neighbour(path, buffer["uri"])
            for index, buffer in enumerate(self.json.get("buffers", []))
            if not buffer.get("uri", "data:").startswith("data:")
        }
        check_size(size := sum(file.stat().st_size for file in self.buffer_files.values()))
        self.scene = Scene(len(content) + size)
        self._buffers: dict[int, bytes | memoryview] = {}

    def item(self, kind: str, index: int) -> Any:
        """Return an entry of one of the file's lists."""
        if not 0 <= index < len(self.json.get(kind, [])):
            raise InputError(f"it refers to entry {index} of its {kind}, which does not exist")
        return self.json[kind][index]

    def view(self, index: int) -> memoryview:
        """Return the bytes of a buffer view."""
        view = self.item("bufferViews", index)
        start, size = _natural(view.get("byteOffset", 0)), _natural(view["byteLength"])
        return binary_values(self._buffer(view["buffer"]), start, size, "u1").data

    def accessor(self, index: int, width: int) -> Array:
        """Return an accessor's (n, width) values."""
        accessor = self.item("accessors", index)
        count, kind = _natural(accessor["count"]), np.dtype(_TYPES[accessor["componentType"]])
        if _WIDTHS.get(accessor["type"]) != width:
            raise InputError(f"its accessor {index} does not have {width} numbers to an item")
        self.scene.reserve(count)
        if "bufferView" in accessor:
            values = self._values(accessor, count, width, kind)
        else:
            values = np.zeros((count, width), kind)
        if sparse := accessor.get("sparse"):
            self.scene.reserve(changed := _natural(sparse["count"]))
            index_kind = np.dtype(_TYPES[sparse["indices"]["componentType"]])
            rows, values = self._values(sparse["indices"], changed, 1, index_kind), values.copy()
            values[rows[:, 0]] = self._values(sparse["values"], changed, width, kind)
        if accessor.get("normalized") and kind.kind != "f":
            return np.maximum(values / np.iinfo(kind).max, -1)
        return values

    def _values(self, source: Any, count: int, width: int, kind: np.dtype[Any]) -> Array:
        size, start = width * kind.itemsize, _natural(source.get("byteOffset", 0))
        stride = (
            _natural(self.item("bufferViews", source["bufferView"]).get("byteStride", 0)) or size
        )
        view = self.view(source["bufferView"])
        stored = binary_values(view, start, max((count - 1) * stride + size, 0), "u1")
        return np.ndarray((count, width), kind, stored, strides=(stride, kind.itemsize))

    def _buffer(self, index: int) -> bytes | memoryview:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            if file := self.buffer_files.get(index):
                self._buffers[index] = file.read_bytes()
            else:
                self._buffers[index] = embedded(uri) if uri else self._binary
        return self._buffers[index]


def embedded(uri: str) -> bytes:
    """Return the bytes of a data: address."""
    return base64.b64decode(uri.partition(";base64,")[2])


def _chunks(glb: bytes) -> tuple[bytes | memoryview, bytes | memoryview]:
    """Return the JSON and the binary chunk, which only a .glb file has."""
    if not glb.startswith(b"glTF"):
        return glb, b""
    _, version, _, size, _ = binary_values(glb, 0, 5, "<u4").tolist()
    if version != 2:
        raise InputError("only version 2 of glTF is supported")
    text, after = binary_values(glb, 20, size, "u1").data, 20 + size
    if glb[after + 4 : after + 8] != b"BIN\0":
        return text, b""
    (size,) = binary_values(glb, after, 1, "<u4").tolist()
    return text, binary_values(glb, after + 8, size, "u1").data


def _neighbour(path: Path, uri: str) -> Path:
    name = PureWindowsPath(unquote(uri))
    if re.match(r"[\w+.-]+:", uri) or name.anchor or ".." in name.parts:
        raise InputError(f"its buffer {uri[:80]!r} lies outside its folder; save it as .glb")
    if not (found := companion(path, str(name))):
        raise InputError(f"its buffer {uri[:80]!r} is missing from its folder")
    return found


def _number(word: str) -> float:
    """Read a number such that 1.0 can be an index, as the specification allows."""
    return int(value) if (value := float(word)).is_integer() else value


def _natural(number: Any) -> int:
    if not isinstance(number, int) or number < 0:
        raise InputError(f"it has {str(number)[:20]} where a count or an offset belongs")
    return number

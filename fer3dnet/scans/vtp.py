"""VTK's XML meshes (.vtp): text, base64 or raw, and compressed by zlib or LZMA or not at all."""

import binascii
import lzma
import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fer3dnet.core.arrays import Array, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.content import MAX_BYTES, check_size
from fer3dnet.scans.headers import binary_values, header_count
from fer3dnet.scans.numbers import plain_text, read_to_end
from fer3dnet.scans.polygons import joined_triangles, packed_triangles
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.scene import Scene

MAX_TAGS = 100_000

_DECOMPRESSORS: Mapping[str, Callable[[], Any]] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lambda: lzma.LZMADecompressor(memlimit=2**27),
}
_APPENDED = re.compile(rb"<AppendedData([^>]{0,200})>\s*_?")


def parse_vtp(content: bytes) -> Scan:
    """Join the points, polygons and strips of every piece."""
    file, scene = _File(content), Scene(MAX_BYTES)
    for piece in file.root.iterfind("PolyData/Piece"):
        if count := header_count(piece.get("NumberOfPoints", "0").strip()):
            points = file.array(piece, "Points/DataArray")
            if len(points) != 3 * count:
                raise InputError(f"it has {len(points):,} coordinates for {count:,} points")
            triangles = [_triangles(file, piece, cells) for cells in ("Polys", "Strips")]
            scene.add(points.reshape(-1, 3), joined_triangles(triangles))
    return scene.scan()


def _triangles(file: "_File", piece: ElementTree.Element, cells: str) -> Indices:
    if not (count := header_count(piece.get(f"NumberOf{cells}", "0").strip())):
        return np.empty((0, 3), np.int32)
    corners = file.array(piece, f"{cells}/DataArray[@Name='connectivity']")
    ends = file.array(piece, f"{cells}/DataArray[@Name='offsets']")
    if len(ends) != count:
        raise InputError(f"it has {len(ends):,} offsets for {count:,} {cells}")
    return packed_triangles(corners, ends, strips=cells == "Strips")


class _File:
    """The XML tree, and the decoding of its arrays."""

    def __init__(self, content: bytes) -> None:
        # Raw appended data is not XML, so the tree is closed before it.
        appended = _APPENDED.search(content)
        self.root = _tree(content[: appended.start()] + b"</VTKFile>" if appended else content)
        self.content, self.start = content, appended.end() if appended else len(content)
        self.is_raw = bool(appended and b"raw" in appended[1])
        self.is_big_endian = self.root.get("byte_order") == "BigEndian"
        self.offsets = sorted(map(self._offset, self.root.iterfind(".//*[@offset]")))
        self.offsets.append(len(content) if self.is_raw else max(content.find(b"<", self.start), 0))
        self.unpacked = self.packed = 0

    def array(self, piece: ElementTree.Element, path: str) -> Array:
        if (element := piece.find(path)) is None:
            raise InputError(f"a piece of it has no {path}")
        if element.get("format") == "ascii":
            try:
                return read_to_end(plain_text((element.text or "").encode()))
            except InputError as error:
                raise InputError(f"in its {path}, {error}") from None
        if element.get("format") == "appended":
            start = self._offset(element)
            end = self.offsets[bisect_right(self.offsets, start, hi=len(self.offsets) - 1)]
            stored = memoryview(self.content)[start:end]
            self.packed += len(stored)
            if self.packed > len(self.content):
                raise InputError("its appended arrays overlap")
            block = stored if self.is_raw else _from_base64(bytes(stored))
        else:
            block = _from_base64((element.text or "").encode())
        kind, values = self._type(element.get("type", "")), self._payload(block)
        return np.frombuffer(values, kind, len(values) // kind.itemsize)

    def _offset(self, element: ElementTree.Element) -> int:
        return self.start + header_count(element.get("offset", "").strip())

    def _type(self, name: str) -> np.dtype[np.generic]:
        if not re.fullmatch(r"U?Int(8|16|32|64)|Float(32|64)", name):
            raise InputError(f"it has {name[:20]!r} where the type of an array belongs")
        return np.dtype(name.lower()).newbyteorder(">" if self.is_big_endian else "<")

    def _payload(self, block: bytes | memoryview) -> bytes | memoryview:
        """Return an array's bytes, from below the sizes that head them."""
        word = self._type(self.root.get("header_type", "UInt32"))
        if word.kind != "u":
            raise InputError("its header_type is not UInt32 or UInt64")
        (first,) = binary_values(block, 0, 1, word).tolist()
        if not (compressor := self.root.get("compressor")):
            return binary_values(block, word.itemsize, first, "u1").data
        if compressor not in _DECOMPRESSORS:
            raise InputError(f"{compressor[:40]} is not supported; save it with zlib compression")
        _, full, last, *packed_sizes = binary_values(block, 0, 3 + first, word).tolist()
        sizes = [full] * (first - 1) + [last or full] if first else []
        self.unpacked += sum(sizes)
        check_size(self.unpacked)
        at, parts = (3 + first) * word.itemsize, []
        for packed_size, size in zip(packed_sizes, sizes, strict=True):
            packed, at = binary_values(block, at, packed_size, "u1"), at + packed_size
            parts.append(_decompressed(packed, size, _DECOMPRESSORS[compressor]()))
        return b"".join(parts)


def _tree(xml: bytes) -> ElementTree.Element:
    if xml.count(b"<") > MAX_TAGS:
        raise InputError(f"it has over {MAX_TAGS:,} XML tags")
    if b"<!ENTITY" in xml:
        raise InputError("it defines XML entities, which VTK's files do not")
    try:
        root = ElementTree.fromstring(xml.lstrip(), ElementTree.XMLParser(encoding="utf-8"))
    except ElementTree.ParseError as error:
        raise InputError(f"it is cut short or is not valid XML ({error})") from None
    if root.find("PolyData") is None:
        raise InputError("it holds no VTK PolyData")
    return root


def _from_base64(text: bytes) -> bytes:
    """Decode an array whose sizes and values may each have been encoded and padded alone."""
    sizes, padding, values = text.partition(b"=")
    try:
        return binascii.a2b_base64(sizes + 2 * padding) + binascii.a2b_base64(values.lstrip(b"="))
    except binascii.Error:
        raise InputError("an array's base64 text is cut short or damaged") from None


def _decompressed(packed: Array, size: int, decompressor: Any) -> bytes:
    with suppress(zlib.error, lzma.LZMAError):
        if len(block := decompressor.decompress(packed, size + 1)) == size and decompressor.eof:
            return block
    raise InputError("a compressed array is damaged")

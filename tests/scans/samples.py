"""One small mesh, written in each format and encoding straight from their specifications."""

import base64
import io
import json
import lzma
import struct
import zlib

import numpy as np

POINTS = np.array([[0, 0, 5], [2, 0, 5.5], [2, 2, 6], [0, 2, 5], [4, 1, -7.25], [4, 3, 1]])
POLYGONS, STRIP = [[0, 1, 2, 3], [1, 4, 2]], [0, 1, 3, 2, 5]
FANS, STRIPPED = [[0, 1, 2], [0, 2, 3], [1, 4, 2]], [[0, 1, 3], [3, 1, 2], [3, 2, 5]]
COUNTED = [[len(polygon), *polygon] for polygon in POLYGONS]


def lines(rows, separator=" "):
    return "".join(separator.join(f"{value:g}" for value in row) + "\n" for row in rows)


def ply(encoding, length="uchar", index="int"):
    """The elements come in an unusual order, with lists and numbers that are not wanted."""
    codes = {"uchar": "B", "ushort": "H", "int": "i", "uint32": "I"}
    n, i = codes[length], codes[index]
    header = (
        f"ply\nformat {encoding} 1.0\ncomment not the end_header\nobj_info a b\n"
        "element camera 1\nproperty float view_px\nelement nothing 0\nproperty float a\n"
        f"element face 2\nproperty uchar flags\nproperty list {length} {index} vertex_index\n"
        "property list uchar float texcoord\n"
        "element vertex 6\nproperty uchar red\nproperty double z\nproperty float32 x\n"
        "property short y\nelement tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    )
    rows = [("f", [9])]
    rows += [(f"B{n}{row[0]}{i}B2f", [7, *row, 2, 0.5, 0.25]) for row in COUNTED]
    rows += [("Bdfh", [255, z, x, int(y)]) for x, y, z in POINTS]
    rows += [("11i", [10, *STRIP, -1, 4, 4, 5, -1])]
    if encoding == "ascii":
        return (header + lines(row for _, row in rows)).encode()
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + code, *row) for code, row in rows)


def pcd(encoding, rows=1):
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS histogram z x y rgb\nSIZE 2 8 4 4 4\nTYPE U F F F U\n"
        f"COUNT 3 1 1 1 1\nWIDTH {6 // rows}\nHEIGHT {rows}\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 6\n"
        f"DATA {encoding}\n"
    ).encode()
    table = np.zeros(6, "3<u2, <f8, <f4, <f4, <u4")
    table["f2"], table["f3"], table["f1"] = POINTS.T
    if encoding == "ascii":
        return header + lines([0, 0, 0, z, x, y, 0] for x, y, z in POINTS).encode()
    if encoding == "binary":
        return header + table.tobytes() + bytes(7)
    # LZF: a zero, a long run of 35 more, three blocks of literals, and a short and a long run.
    middle = b"".join(table[name].tobytes() for name in ("f1", "f2", "f3"))
    literals = b"".join(b"\x1f" + middle[start : start + 32] for start in (0, 32, 64))
    packed = b"\0\0\xe0\x1a\0" + literals + b"\x40\x83" + b"\xe0\x0b\0"
    return header + struct.pack("<II", len(packed), table.nbytes) + packed


def vtk(encoding, version, dataset="POLYDATA"):
    def array(values, kind):
        text = lines([np.ravel(values)]).encode()
        return text if encoding == "ASCII" else np.array(values, kind).tobytes() + b"\n"

    def cells(name, rows):
        if version < 5:
            flat = [number for row in rows for number in (len(row), *row)]
            return b"%b %d %d\n" % (name, len(rows), len(flat)) + array(flat, ">i4")
        offsets = np.cumsum([0, *map(len, rows)])
        start = b"%b %d %d\nOFFSETS vtktypeint64\n" % (name, len(offsets), offsets[-1])
        corners = array(np.concatenate(rows), ">i4")
        return start + array(offsets, ">i8") + b"CONNECTIVITY vtktypeint32\n" + corners

    text = f"# vtk DataFile Version {version}\nPOINTS 1 float\n{encoding}\nDATASET {dataset}\n"
    parts = [text.encode(), b"FIELD FieldData 1\nTIME 1 1 double\n", array([1.5], ">f8")]
    parts += [b"POINTS 6 float\n", array(POINTS, ">f4"), b"METADATA\nINFORMATION 0\n\n"]
    if dataset == "POLYDATA":
        parts += [cells(b"LINES", [[0, 1, 2]]), cells(b"POLYGONS", POLYGONS)]
        parts += [cells(b"TRIANGLE_STRIPS", [STRIP])]
    else:  # The last cell is a tetrahedron.
        parts += [cells(b"CELLS", [*POLYGONS, STRIP, [0, 1, 2, 4]])]
        parts += [b"CELL_TYPES 4\n", array([9, 5, 6, 10], ">i4")]
    return b"".join([*parts, b"POINT_DATA 6\nNORMALS n float\n", array(POINTS, ">f4")])


def vtp(encoding, compressor="", word="UInt32", order="<"):
    def stored(values):
        raw, size = values.tobytes(), np.dtype(word.lower()).newbyteorder(order)
        parts = [np.array(len(raw), size).tobytes() + raw]
        if compressor:
            compress = lzma.compress if compressor == "LZMA" else zlib.compress
            blocks = [compress(raw[start : start + 24]) for start in range(0, len(raw), 24)]
            sizes = [len(blocks), 24, len(raw) % 24, *map(len, blocks)]
            parts = [np.array(sizes, size).tobytes(), b"".join(blocks)]
        return b"".join(parts if encoding == "raw" else map(base64.b64encode, parts))

    def array(name, kind, values):
        values = np.array(values, np.dtype(kind.lower()).newbyteorder(order)).ravel()
        start = f'<DataArray type="{kind}" Name="{name}" format='
        if encoding in ("raw", "base64"):
            offset = len(appended)
            appended.extend(stored(values))
            return f'{start}"appended" offset="{offset}"/>'
        text = lines([values]) if encoding == "ascii" else stored(values).decode()
        return f'{start}"{encoding}">\n  {text}\n</DataArray>'

    def cells(name, rows):
        corners = array("connectivity", "Int64", np.concatenate(rows))
        ends = array("offsets", "Int32", np.cumsum(list(map(len, rows))))
        return f"<{name}>{corners}{ends}</{name}>"

    appended = bytearray()
    packing = f'compressor="vtk{compressor}DataCompressor"' if compressor else ""
    text = (
        f'<?xml version="1.0"?>\n<VTKFile type="PolyData" header_type="{word}" {packing} '
        f'byte_order="{"Little" if order == "<" else "Big"}Endian"><PolyData>'
        '<Piece NumberOfPoints="6" NumberOfPolys="2" NumberOfStrips="1">'
        f"<Points>{array('Points', 'Float32', POINTS)}</Points>"
        f"{cells('Strips', [STRIP])}{cells('Polys', POLYGONS)}</Piece></PolyData>"
    ).encode()
    if appended:
        text += b'<AppendedData encoding="%b">\n _%b\n</AppendedData>' % (
            encoding.encode(),
            appended,
        )
    return text + b"</VTKFile>\n"


def off():
    vertices = lines([*point, 255, 0, 0, 255] for point in POINTS)
    faces = lines([*row, 0.5, 0.25, 1] for row in COUNTED)
    return f"# A comment\nCOFF\n6 2 0\n{vertices}\n{faces}".encode()


def stl(encoding):
    if encoding == "binary":
        facets = (struct.pack("<12x9f2x", *corners.ravel()) for corners in POINTS[FANS])
        return struct.pack("<80sI", b"solid, but binary", 3) + b"".join(facets)
    loops = ("".join(f"  vertex {lines([p])}" for p in corners) for corners in POINTS[FANS])
    facets = (f"facet normal nan 0 0\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops)
    return f"solid vertex\n{''.join(facets)}endsolid vertex\n".encode()


class Gltf:
    """Builds a scene, which starts as one node with the points and their fans and strip."""

    def __init__(self):
        self.body = b""
        self.json = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
        attributes = {"POSITION": self.accessor(POINTS, "<f4", padding=1)}
        drawn = [(6, POLYGONS[0], "u1"), (1, [0, 1], "u1"), (4, POLYGONS[1], "<u4")]
        self.primitives = [
            {"attributes": attributes, "mode": mode, "indices": self.accessor(np.c_[corners], kind)}
            for mode, corners, kind in [*drawn, (5, STRIP, "<u2")]
        ]
        self.mesh, self.node = {"primitives": self.primitives}, {"mesh": 0}
        self.json |= {"meshes": [self.mesh], "nodes": [self.node], "scenes": [{"nodes": [0]}]}

    def view(self, content, **more):
        place = {"buffer": 0, "byteOffset": len(self.body), "byteLength": len(content)}
        self.json["bufferViews"].append(place | more)
        self.body += content + bytes(-len(content) % 4)
        return len(self.json["bufferViews"]) - 1

    def accessor(self, rows, kind, padding=0, **more):
        count, width = np.shape(rows)
        values = np.pad(np.array(rows, kind), ((0, 0), (padding, 0)))
        stride = {"byteStride": values[0].nbytes} if padding else {}
        self.json["accessors"].append({
            "bufferView": self.view(values.tobytes(), **stride),
            "byteOffset": padding * values.itemsize,
            "componentType": {"u1": 5121, "<i2": 5122, "<u2": 5123, "<u4": 5125, "<f4": 5126}[kind],
            "type": {1: "SCALAR", 16: "MAT4"}.get(width, f"VEC{width}"),
            "count": count,
            **more,
        })  # fmt: skip
        return len(self.json["accessors"]) - 1

    def text(self, uri=None):
        uri = uri or f"data:application/octet-stream;base64,{base64.b64encode(self.body).decode()}"
        buffers = [{"byteLength": len(self.body), "uri": uri}]
        return json.dumps(self.json | {"buffers": buffers}).encode()

    def binary(self):
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self.body)}]}).encode()
        text += b" " * (-len(text) % 4)
        size = 28 + len(text) + len(self.body)
        header = struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON")
        return header + text + struct.pack("<I4s", len(self.body), b"BIN\0") + self.body


def vrml():
    points, corners = lines(POINTS).replace("\n", ",\n"), lines([*row, -1] for row in POLYGONS)
    mesh = f"coord DEF c Coordinate {{ point [\n{points}] }} coordIndex [\n{corners}]"
    shape = f"Shape {{ geometry IndexedFaceSet {{ {mesh} }} }}"
    return f"#VRML V2.0 utf8\nTransform {{ scale 1 1 1 children {shape} }}\n".encode()


def obj():
    rows = [f"v {lines([point])}" for point in POINTS]
    return "".join(rows + [f"f {lines([np.add(row, 1)])}" for row in POLYGONS]).encode()


def npy():
    np.save(file := io.BytesIO(), POINTS)
    return file.getvalue()


ALL = FANS + STRIPPED
# Each name has its content, and the triangles that it holds.
SAMPLES = {
    "text.ply": (ply("ascii"), ALL),
    "little.ply": (ply("binary_little_endian"), ALL),
    "wide.ply": (ply("binary_little_endian", "int", "ushort"), ALL),
    "big.ply": (ply("binary_big_endian", "ushort", "uint32"), ALL),
    "text.pcd": (pcd("ascii"), []),
    "binary.pcd": (pcd("binary"), []),
    "compressed.pcd": (pcd("binary_compressed"), []),
    "text3.vtk": (vtk("ASCII", 3.0), ALL),
    "text5.vtk": (vtk("ASCII", 5.1, "UNSTRUCTURED_GRID"), ALL),
    "binary3.vtk": (vtk("BINARY", 3.0, "UNSTRUCTURED_GRID"), ALL),
    "binary5.vtk": (vtk("BINARY", 5.1), ALL),
    "text.vtp": (vtp("ascii", "ZLib"), ALL),
    "inline.vtp": (vtp("binary", order=">"), ALL),
    "inline_zlib.vtp": (vtp("binary", "ZLib"), ALL),
    "appended_lzma.vtp": (vtp("base64", "LZMA", "UInt64"), ALL),
    "raw.vtp": (vtp("raw", word="UInt64"), ALL),
    "raw_zlib.vtp": (vtp("raw", "ZLib", order=">"), ALL),
    "text.off": (off(), FANS),
    "text.stl": (stl("text"), FANS),
    "binary.stl": (stl("binary"), FANS),
    "embedded.gltf": (Gltf().text(), ALL),
    "binary.glb": (Gltf().binary(), ALL),
    "text.wrl": (vrml(), FANS),
    "text.obj": (obj(), FANS),
    "text.xyz": (f"x y z\n{lines(POINTS)}".encode(), []),
    "text.asc": (f"//X,Y,Z,R\n{lines(np.c_[POINTS, [9] * 6], ',')}".encode(), []),
    "text.pts": (f"4\n{lines(POINTS[:4])}2\n{lines(POINTS[4:])}".encode(), []),
    "binary.npy": (npy(), []),
}

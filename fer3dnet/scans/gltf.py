"""glTF 2.0 scenes (.gltf, .glb), as a viewer would first show them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count, groupby, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import checked_triangles, transformed
from fer3dnet.scans.colours import unit_colours
from fer3dnet.scans.gltf_file import GltfFile, embedded
from fer3dnet.scans.polygons import joined_triangles, packed_triangles, whole_numbers
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import Patch, decode_picture

MAX_NODES = 100_000

_PRIMITIVE_COST = 10  # In points, so that empty primitives cannot be repeated without end.
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
}


def parse_gltf(content: bytes, path: Path, texture: bool = False, picture: str = "") -> Scan:
    """Join the default scene's meshes and points, morphed, skinned and put in place.

    If it has no images, the texture is the one named `picture`.
    """
    with _naming_faults():
        file = GltfFile(content, path)
        for extension in file.json.get("extensionsRequired", []):
            _refuse_compression(extension)
        reader = _Reader(file, texture, picture)
        for index in reader.shown():
            if "mesh" in (node := file.item("nodes", index)):
                reader.add_mesh(node, reader.placements[index])
        return file.scene.scan()


def buffer_files(content: bytes, path: Path) -> list[Path]:
    """List the neighbouring files that hold a scene's arrays."""
    with _naming_faults():
        return list(GltfFile(content, path).buffer_files.values())


@contextmanager
def _naming_faults() -> Iterator[None]:
    """Any value in the JSON may be absent or of the wrong type."""
    try:
        yield
    except InputError:
        raise
    except (
        ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError
    ) as error:  # fmt: skip
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"it is cut short or is not valid glTF ({fault[:100]})") from None


def _refuse_compression(extension: str) -> None:
    if name := _COMPRESSIONS.get(extension):
        raise InputError(f"its meshes have {name} compression; export them without it")


class _Reader:
    """Adds a file's meshes to its scene."""

    def __init__(self, file: GltfFile, texture: bool, picture: str) -> None:
        self.file, self.texture, self.picture = file, texture, cache(self._picture)
        self.stand_in = "" if file.json.get("images") else picture
        meshes = range(len(file.json.get("meshes", [])))
        nodes = file.json.setdefault("nodes", [{"mesh": index} for index in meshes])
        if len(nodes) > MAX_NODES:
            raise InputError(f"it has over {MAX_NODES:,} nodes")
        children = {child for node in nodes for child in node.get("children", [])}
        self.roots = [index for index in range(len(nodes)) if index not in children]
        self.placements: dict[int, Floats] = {}
        for index, parent in self._walk(self.roots):
            above = np.eye(4) if parent is None else self.placements[parent]
            self.placements[index] = above @ _local_matrix(nodes[index])

    def shown(self) -> list[int]:
        """List the nodes of the default scene, or all if there are no scenes."""
        roots = self.roots
        if self.file.json.get("scenes"):
            roots = self.file.item("scenes", self.file.json.get("scene", 0)).get("nodes", [])
        return [index for index, _ in self._walk(roots)]

    def _walk(self, roots: list[int]) -> Iterator[tuple[int, int | None]]:
        """Yield each node and its parent, depth first."""
        pending: list[tuple[int, int | None]] = [(root, None) for root in reversed(roots)]
        seen = set()
        while pending:
            index, parent = pending.pop()
            if index in seen:
                raise InputError(f"its node {index} has two parents or is its own ancestor")
            seen.add(index)
            children = self.file.item("nodes", index).get("children", [])
            pending += [(child, index) for child in reversed(children)]
            yield index, parent

    def add_mesh(self, node: Any, placement: Floats) -> None:
        mesh = self.file.item("meshes", node["mesh"])
        weights = node.get("weights", mesh.get("weights", []))
        self.file.scene.reserve(_PRIMITIVE_COST * len(mesh["primitives"]) * (1 + len(weights)))
        drawn = [
            primitive
            for primitive in mesh["primitives"]
            if primitive.get("mode", _TRIANGLES) in (_POINTS, _TRIANGLES, _STRIP, _FAN)
            and "POSITION" in primitive["attributes"]
        ]
        # The primitives of a mesh with several materials often share their vertices.
        for _, group in groupby(drawn, lambda each: (each["attributes"], each.get("targets"))):
            primitives = list(group)
            points = self._morphed(primitives[0], weights)
            if "skin" in node and "JOINTS_0" in primitives[0]["attributes"]:
                points = self._skinned(points, primitives[0]["attributes"], node["skin"])
            elif not np.array_equal(placement, np.eye(4)):
                points = transformed(points, placement)
            triangles, patches, first = [], [], 0
            for primitive in primitives:
                triangles.append(own := self._triangles(primitive, len(points)))
                patches += self._patches(primitive, own, first) if self.texture else []
                first += len(own)
            colours = self._colours(primitives[0]["attributes"]) if self.texture else None
            self.file.scene.add(points, joined_triangles(triangles), patches, colours)

    def _colours(self, attributes: Any) -> Floats | None:
        if (index := attributes.get("COLOR_0")) is None:
            return None
        has_alpha = self.file.item("accessors", index)["type"] == "VEC4"
        linear = unit_colours(self.file.accessor(index, 3 + has_alpha)[:, :3])
        # Pictures, and the points of other formats, are in sRGB.
        return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)

    def _morphed(self, primitive: Any, weights: list[float]) -> Floats:
        index = primitive["attributes"]["POSITION"]
        if "bufferView" not in self.file.item("accessors", index):
            for extension in primitive.get("extensions", {}):
                _refuse_compression(extension)
        points = self.file.accessor(index, 3)
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points = points + np.float64(weight) * self.file.accessor(target["POSITION"], 3)
        return points

    def _skinned(self, points: Floats, attributes: Any, index: int) -> Floats:
        """Blend the joints' motions, which take the place of the node's own."""
        skin = self.file.item("skins", index)
        self.file.scene.reserve(len(skin["joints"]))
        motions = np.array([self.placements[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            unbind = self.file.accessor(skin["inverseBindMatrices"], 16)[: len(motions)]
            motions = motions @ unbind.reshape(-1, 4, 4).mT
        moved, homogeneous = np.zeros(points.shape), np.c_[points, np.ones(len(points))]
        for number in takewhile(lambda number: f"JOINTS_{number}" in attributes, count()):
            joints = self.file.accessor(attributes[f"JOINTS_{number}"], 4)
            weights = self.file.accessor(attributes[f"WEIGHTS_{number}"], 4)
            for joint, weight in zip(joints.T, weights.T, strict=True):
                moved += np.einsum("n,nij,nj->ni", weight, motions[joint, :3], homogeneous)
        return moved

    def _triangles(self, primitive: Any, vertex_count: int) -> Indices:
        if (mode := primitive.get("mode", _TRIANGLES)) == _POINTS:
            return np.empty((0, 3), np.int32)
        if "indices" in primitive:
            corners = whole_numbers(self.file.accessor(primitive["indices"], 1)[:, 0])
        else:
            self.file.scene.reserve(vertex_count)
            corners = np.arange(vertex_count, dtype=np.int32)
        if mode == _TRIANGLES:
            return corners[: len(corners) // 3 * 3].reshape(-1, 3)
        return packed_triangles(corners, np.array([len(corners)]), strips=mode == _STRIP)

    def _patches(self, primitive: Any, triangles: Indices, first: int) -> list[Patch]:
        material = (
            self.file.item("materials", primitive["material"]) if "material" in primitive else {}
        )
        glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        colour = material.get("pbrMetallicRoughness", {}).get("baseColorTexture")
        colour = colour or glossy.get("diffuseTexture") or {}
        texture = self.file.item("textures", colour["index"]) if colour else {}
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")
        moved = colour.get("extensions", {}).get("KHR_texture_transform", {})
        places = primitive["attributes"].get(f"TEXCOORD_{(colour | moved).get('texCoord', 0)}")
        if places is None or (source is None and not self.stand_in):
            return []
        points = self.file.accessor(places, 2).astype(np.float64) * moved.get("scale", 1)
        cos, sin = np.cos(angle := moved.get("rotation", 0)), np.sin(angle)
        points = points @ [[cos, -sin], [sin, cos]] + moved.get("offset", 0)
        uv = points[checked_triangles(triangles, len(points))]
        return [Patch(first + np.arange(len(uv)), uv, self.stand_in or self.picture(source))]

    def _picture(self, index: int) -> Array | str:
        image = self.file.item("images", index)
        if "bufferView" in image:
            return decode_picture(io.BytesIO(self.file.view(image["bufferView"])))
        if image["uri"].startswith("data:"):
            return decode_picture(io.BytesIO(embedded(image["uri"])))
        return unquote(image["uri"])


def _local_matrix(node: Any) -> Floats:
    """Return a node's (4, 4) matrix, from its own or from a translation, rotation and scale."""
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.diag(np.array([*node.get("scale", (1, 1, 1)), 1], float))
    if "rotation" in node:
        from scipy.spatial.transform import Rotation  # Slow to import, and seldom needed.

        matrix[:3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix

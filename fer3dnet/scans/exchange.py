"""PLY, STL and GLB, through trimesh, and XYZ point clouds."""

import codecs
import io
import re
from typing import Any

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.mesh import transformed
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.tables import number_rows
from fer3dnet.scans.texture import Patch, as_grey


def parse_xyz(text: bytes) -> Scan:
    """Read a point a line. Columns after the third, such as normals or colours, are ignored."""
    return Scan(number_rows(text)[:, :3])


def parse_with_trimesh(content: bytes, kind: str, texture: bool = False) -> Scan:
    """Join the meshes and clouds of a file, each where its scene puts it."""
    import trimesh  # Takes half a second, which the datasets' own formats need not wait for.

    try:
        scene = trimesh.load_scene(
            io.BytesIO(content.removeprefix(codecs.BOM_UTF8)),
            kind,
            process=False,
            maintain_order=True,
            fix_texture=False,
            skip_materials=not texture,
        )
        vertices, triangles, count = [], [np.empty((0, 3), np.int64)], 0
        patches = []
        for node in scene.graph.nodes_geometry:
            placement, name = scene.graph[node]
            part = scene.geometry[name]
            vertices.append(transformed(part.vertices, placement))
            if isinstance(part, trimesh.Trimesh):
                patches += _patches(part, sum(map(len, triangles))) if texture else []
                triangles.append(part.faces.reshape(-1, 3) + count)
            count += len(part.vertices)
    except Exception as error:  # trimesh's readers raise whatever the damage happens to cause.
        raise InputError(f"it is cut short or is not valid {kind.upper()} ({error})") from None
    if not count:
        raise InputError(f"it is cut short or is not valid {kind.upper()}: it holds no points")
    return Scan(np.concatenate(vertices), np.concatenate(triangles), texture=tuple(patches))


def _patches(part: Any, first: int) -> list[Patch]:
    uv = getattr(part.visual, "uv", None)
    picture = None if uv is None else getattr(part.visual.material, "baseColorTexture", None)
    if uv is None or picture is None:
        return []
    numbers = first + np.arange(len(part.faces))
    return [Patch(numbers, uv[part.faces] * [1, -1] + [0, 1], as_grey(picture))]


def parse_ply(content: bytes) -> Scan:
    """Read a mesh or cloud, and check it against its header, as trimesh does not for text."""
    scan, header = parse_with_trimesh(content, "ply"), content[: content.find(b"end_header")]
    for element, found in (("vertex", scan.vertices), ("face", scan.triangles)):
        stated = re.search(rb"element\s+%b\s+(\d{1,30})" % element.encode(), header)
        if stated and len(found) < int(stated[1]):
            raise InputError(
                f"it is cut short: it has {len(found)} of {int(stated[1])} {element} rows"
            )
    return scan


def format_ply(vertices: Floats, triangles: Indices) -> bytes:
    """Write a binary PLY mesh."""
    import trimesh

    return trimesh.exchange.ply.export_ply(trimesh.Trimesh(vertices, triangles, process=False))

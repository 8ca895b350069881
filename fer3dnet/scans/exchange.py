"""PLY, STL and GLB, through trimesh, and XYZ point clouds."""

import codecs
import io
import re

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.mesh import transformed
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.tables import number_rows


def parse_xyz(text: bytes) -> Scan:
    """Read a point a line. Columns after the third, such as normals or colours, are ignored."""
    return Scan(number_rows(text)[:, :3])


def parse_with_trimesh(content: bytes, kind: str) -> Scan:
    """Join the meshes and clouds of a file, each where its scene puts it."""
    import trimesh  # Takes half a second, which the datasets' own formats need not wait for.

    try:
        scene = trimesh.load_scene(
            io.BytesIO(content.removeprefix(codecs.BOM_UTF8)),
            kind,
            process=False,
            maintain_order=True,
            fix_texture=False,
            skip_materials=True,
        )
        vertices, triangles, count = [], [np.empty((0, 3), np.int64)], 0
        for node in scene.graph.nodes_geometry:
            placement, name = scene.graph[node]
            part = scene.geometry[name]
            vertices.append(transformed(part.vertices, placement))
            if isinstance(part, trimesh.Trimesh):
                triangles.append(part.faces.reshape(-1, 3) + count)
            count += len(part.vertices)
    except Exception as error:  # trimesh's readers raise whatever the damage happens to cause.
        raise InputError(f"it is cut short or is not valid {kind.upper()} ({error})") from None
    if not count:
        raise InputError(f"it is cut short or is not valid {kind.upper()}: it holds no points")
    return Scan(np.concatenate(vertices), np.concatenate(triangles))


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

"""What a scanner sees beside skin: hair, hands, glasses and shoulders.

Everything is in mm, in the frame of a head in the standard pose.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from fer3dnet.core.arrays import Floats, Indices

Mesh = tuple[Floats, Indices]

HEAD_CENTRE = np.array([0, 30, -105], np.float32)


def joined(meshes: Iterable[Mesh]) -> Mesh:
    """Make one mesh of several."""
    vertices, triangles = zip(*meshes, strict=True)
    starts = np.cumsum([0, *map(len, vertices[:-1])])
    moved = [corners + start for corners, start in zip(triangles, starts, strict=True)]
    return np.concatenate(vertices, dtype=np.float32), np.concatenate(moved, dtype=np.int32)


def ellipsoid(centre: Floats, radii: Floats, turn: Floats | None = None, points: int = 300) -> Mesh:
    """Return a mesh of that many points, with its (3,) radii turned by a (3, 3) matrix."""
    sphere, triangles = _sphere(points)
    return (sphere * radii) @ (np.eye(3) if turn is None else turn.T) + centre, triangles


def lumps(points: Floats, width_mm: float, rng: np.random.Generator) -> Floats:
    """Return (n,) random heights of unit variance, which change over about `width_mm`."""
    directions = (rng.normal(size=(3, 8)) / width_mm).astype(np.float32)
    phases = points.astype(np.float32) @ directions + rng.uniform(0, 6.3, 8).astype(np.float32)
    return np.sin(phases).sum(1) / 2


def hand(rng: np.random.Generator) -> Mesh:
    """Return a palm with up to five fingers, or a fist, round the origin and facing +z."""
    radii = rng.uniform([18, 20, 8], [42, 50, 22])
    parts = [ellipsoid(np.zeros(3), radii)]
    if rng.random() < 0.6:
        fan = rng.uniform(0.02, 0.3)
        for place in np.linspace(-2, 2, 5)[: rng.integers(2, 6)]:
            turn = Rotation.from_euler("xz", [rng.normal(0, 0.15), -fan * place]).as_matrix()
            size = rng.uniform([7, 30, 7], [10, 48, 10])
            knuckle = np.array([0.38 * place * radii[0], 0.5 * radii[1], 0])
            parts.append(ellipsoid(knuckle + 0.7 * size[1] * turn[:, 1], size, turn, 100))
    return joined(parts)


def hand_on_face(rng: np.random.Generator) -> Mesh:
    """Return a hand over part of one side of the face."""
    vertices, triangles = hand(rng)
    side, reach = rng.choice([-1, 1]), rng.uniform(35, 85)
    angles = [rng.uniform(-np.pi, np.pi), rng.normal(0, 0.15), side * rng.uniform(-0.1, 0.6)]
    centre = [side * reach, rng.uniform(-75, 70), rng.uniform(-12, 14) - 0.5 * max(reach - 55, 0)]
    return Rotation.from_euler("zxy", angles).apply(vertices) + centre, triangles


def locks(rng: np.random.Generator) -> Mesh:
    """Return hair that hangs over the forehead or beside the cheeks."""
    parts = []
    if rng.random() < 0.6:
        centre, radii = (
            rng.uniform([-25, 85, -62], [25, 115, -50]),
            rng.uniform([45, 30, 42], [80, 45, 52]),
        )
        parts.append(ellipsoid(centre, radii, points=1000))
    for side in (-1, 1):
        if rng.random() < 0.6 or not parts:
            centre = rng.uniform([66, -20, -95], [88, 50, -55]) * [side, 1, 1]
            parts.append(ellipsoid(centre, rng.uniform([14, 60, 30], [28, 130, 50]), points=1000))
    vertices, triangles = joined(parts)
    vertices[:, 2] += rng.uniform(0.5, 3) * lumps(vertices * [1, 0.3, 1], 5, rng)
    return vertices, triangles


def glasses(rng: np.random.Generator) -> Mesh:
    """Return two rims and a bridge, of which a scanner catches some stretches."""
    angles, thickness = np.linspace(0, 2 * np.pi, 12, endpoint=False), rng.uniform(1.5, 3.5)
    centre, radii = rng.uniform([31, 30, -20], [35, 40, -12]), rng.uniform([22, 14], [27, 22])
    parts = [
        ellipsoid(centre * [0, 1, 1] + [0, 6, 3], np.array([12, thickness, thickness]), points=40)
    ]
    for side in (-1, 1):
        for angle in angles[rng.random(len(angles)) < 0.8]:
            x, y = radii * [np.cos(angle), np.sin(angle)]
            turn = Rotation.from_euler("z", side * angle).as_matrix()
            place = (centre + np.array([x, y, -0.15 * x])) * [side, 1, 1]
            parts.append(ellipsoid(place, np.array([thickness, 9, thickness]), turn, 40))
    return joined(parts)


def shoulders(rng: np.random.Generator) -> Mesh:
    """Return a chest in loose clothes."""
    centre, radii = (
        rng.uniform([-30, -340, -160], [30, -270, -110]),
        rng.uniform([170, 160, 90], [250, 200, 130]),
    )
    vertices, triangles = ellipsoid(centre, radii, points=1000)
    vertices[:, 2] += rng.uniform(0, 8) * lumps(vertices, 25, rng)
    return vertices, triangles


def with_hair(vertices: Floats, rng: np.random.Generator) -> Floats:
    """Raise the scalp of a head's (n, 3) vertices, and sometimes a beard and a moustache."""
    x, y, z = vertices.T
    height = np.zeros(len(vertices), np.float32)
    if rng.random() < 0.6:
        hairline = np.interp(z, [-130, -95, -50], [-30, 55, rng.uniform(80, 120)])
        height += rng.uniform(3, 30) * np.clip((y - hairline) / 15, 0, 1)
    if rng.random() < 0.18:
        edge = np.interp(np.abs(x), [0, 28, 45, 75], [-62, -58, -25, 5])
        height += (
            rng.exponential(7) * np.clip((edge - y) / 20, 0, 1) * np.clip((z + 110) / 30, 0, 1)
        )
        height += rng.uniform(0, 4) * np.exp(-((x / 27) ** 4) - ((y + 21) / 6) ** 2) * (z > -35)
    height += np.sqrt(height) * rng.uniform(0.1, 0.6) * lumps(vertices, rng.uniform(3, 14), rng)
    outward = vertices - HEAD_CENTRE
    return vertices + outward * (height / np.linalg.norm(outward, axis=1))[:, None]


def cluttered(vertices: Floats, triangles: Indices, rng: np.random.Generator) -> Mesh:
    """Give a head some of all these."""
    probabilities = (hand_on_face, 0.22), (locks, 0.2), (glasses, 0.05), (shoulders, 0.4)
    things = [thing(rng) for thing, probability in probabilities if rng.random() < probability]
    return joined([(with_hair(vertices, rng), triangles), *things])


@cache
def _sphere(count: int) -> Mesh:
    """Return a Fibonacci lattice on the unit sphere."""
    height, angle = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    points = np.c_[ring * np.cos(angle), height, ring * np.sin(angle)]
    return points, ConvexHull(points).simplices

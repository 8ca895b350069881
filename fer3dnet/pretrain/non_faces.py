"""Things that the detector must not take for a face. All are about the size of a head, in mm."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet.core.mesh import grid_triangles
from fer3dnet.simulate.clutter import HEAD_CENTRE, Mesh, ellipsoid, hand, joined, lumps, with_hair
from fer3dnet.simulate.heads import Head
from fer3dnet.simulate.sensor import random_sensor


def egg(rng: np.random.Generator) -> Mesh:
    """Return a lumpy oval, often with a nose, and sometimes with dents or knobs."""
    radii = rng.uniform([55, 70, 50], [100, 130, 105])
    vertices, triangles = ellipsoid(np.array([0, 10, -20 - radii[2]]), radii, points=6000)
    x, y, z = vertices.T
    front = z > -20 - radii[2]
    if rng.random() < 0.75:
        length = np.where(y > 0, rng.uniform(10, 35), rng.uniform(6, 20))
        z += (
            front
            * rng.uniform(10, 35)
            * np.exp(-((x / rng.uniform(8, 22)) ** 2) - (y / length) ** 2)
        )
    for _ in range(rng.poisson(1.2)):
        (across, up), (wide, high) = rng.uniform([0, -70], [60, 80]), rng.uniform(6, 25, 2)
        z += (
            front
            * rng.normal(0, 9)
            * np.exp(-(((abs(x) - across) / wide) ** 2) - ((y - up) / high) ** 2)
        )
    z += rng.exponential(1.5) * lumps(vertices, rng.uniform(8, 40), rng)
    return vertices, triangles


def terrain(rng: np.random.Generator) -> Mesh:
    """Return hills of several sizes, which may be alike on both sides."""
    y, x = np.mgrid[-200:200:5, -200:200:5].reshape(2, -1)
    places = np.c_[np.hypot(x, 5) if rng.random() < 0.4 else x, y, 0 * x]
    z = sum(rng.uniform(0, 0.7) * width * lumps(places, width, rng) for width in (6, 12, 25, 60))
    return np.c_[x, y, z - 30], grid_triangles(np.ones((80, 80), bool))


def creature(rng: np.random.Generator) -> Mesh:
    """Return a heap of ovals, in pairs or at random, like a toy or an animal."""
    parts, paired = (
        [ellipsoid(HEAD_CENTRE, rng.uniform(50, 110, 3), points=1000)],
        rng.random() < 0.6,
    )
    for _ in range(rng.integers(1, 9)):
        centre, radii = rng.normal([0, 10, -50], [45, 60, 25]), rng.lognormal(3.1, 0.55, 3)
        vertices, triangles = ellipsoid(centre, radii, Rotation.random(rng=rng).as_matrix())
        parts += [(vertices * [side, 1, 1], triangles) for side in (1, -1)[: 1 + paired]]
    vertices, triangles = joined(parts)
    vertices[:, 2] += rng.exponential(1.5) * lumps(vertices, rng.uniform(5, 25), rng)
    return vertices, triangles


def lone_hand(rng: np.random.Generator) -> Mesh:
    """Return a hand of any size, at any angle."""
    vertices, triangles = hand(rng)
    return Rotation.random(rng=rng).apply(vertices) * rng.uniform(0.8, 2.5) - [0, 0, 30], triangles


def wrong_head(head: Head, rng: np.random.Generator) -> Mesh:
    """Return a head from behind, inside out, upside down, far out of scale, or with a muzzle."""
    vertices, triangles = with_hair(head.vertices, rng), head.triangles
    x, y, z = vertices.T
    match rng.choice(["behind", "ear", "hollow", "inverted", "scale", "muzzle"]):
        case "behind":
            turn = Rotation.from_euler("yz", rng.uniform([125, -180], [235, 180]), degrees=True)
            kept = triangles[(z[triangles] < -75).all(1)]
            return turn.apply(vertices - HEAD_CENTRE) + HEAD_CENTRE, kept
        case "ear":
            turn = Rotation.from_euler("yz", rng.uniform([-120, -180], [-60, 180]), degrees=True)
            kept = triangles[((z[triangles] < -70) & (x[triangles] > 20)).all(1)]
            return turn.apply(vertices - [80, 15, -115]) * rng.uniform(1, 3.2) - [0, 0, 25], kept
        case "hollow":
            sensor = replace(random_sensor(rng), step_mm=3)
            vertices, triangles = sensor.capture((vertices, triangles), head.face, rng)
            kept = triangles[(vertices[triangles, 2] > -rng.uniform(70, 150)).all(1)]
            return vertices * [1, 1, -1] - [0, 0, 70], kept
        case "inverted":
            return Rotation.from_euler("z", rng.uniform(115, 245), degrees=True).apply(
                vertices
            ), triangles
        case "scale":
            return vertices * rng.choice([rng.uniform(0.2, 0.45), rng.uniform(2.3, 4)]), triangles
    wide, high, low = rng.uniform([25, 25, 15], [50, 50, 45])
    muzzle = rng.uniform(45, 110) * np.exp(-((x / wide) ** 4) - ((y + low) / high) ** 4) * (z > -90)
    z += muzzle - 0.7 * muzzle.max()
    return vertices * rng.uniform([0.8, 0.75, 1], [1.4, 1.1, 1]), triangles

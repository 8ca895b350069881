"""Knowing a scan again by its geometry, in any format, unit, pose or order of vertices."""

from collections.abc import Collection, Iterable

import numpy as np
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.cache import Cache
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.datasets.records import Record, content_digest
from fer3dnet.scans.scan import Scan

# Checkpoints store sketches, so what they mean must never change under this prefix.
_PREFIX = "sketch "
# Radians per mean radius. On a face these waves are 1 to 2 mm long: far longer than what
# rounding moves a vertex by, and too short to follow its shape.
_FREQUENCIES = np.arange(200, 440, 20, dtype=np.float32)
_STEP = 1e-6  # Of the mean radius.
# The root mean square difference of two sketches of one scan, in steps: 0.005 mm on a face.
_TOLERANCE = 100
# A scan with more points may be a whole room, in which only the face differs. Its tolerance falls.
_FACE_POINTS = 30_000


def copy_fingerprints(record: Record, cache: Cache) -> list[str]:
    """Return a scan's sketches, and its file's hash when unzipped, as old checkpoints know it."""

    def compute() -> dict[str, Array]:
        found = sketches(record.read())
        if not record.make:
            found.append(content_digest(record.path, cache, unzipped=True)[:16])
        return {"fingerprints": np.array(found, str)}

    key = [code_fingerprint(__name__), record.digest(cache)]
    return cache.arrays("copies", key, compute)["fingerprints"].tolist()


def sketches(scan: Scan) -> list[str]:
    """Sketch the vertices with and without the unused and the repeated, which converters drop.

    They are also sketched as listed, since rounding may turn close neighbours into repeats.
    """
    used = np.zeros(len(scan.vertices), bool)
    used[scan.triangles] = True
    clouds = [scan.vertices, *([scan.vertices[used]] if used.any() and not used.all() else [])]
    by_count = {len(each): each for cloud in clouds for each in (cloud, _distinct(cloud))}
    return [_sketch(points) for points in by_count.values() if (points != points[0]).any()]


def recognised(fingerprints: Collection[str], known: Collection[str]) -> set[str]:
    """Return the `fingerprints` that are `known`: a hash exactly, and a sketch within tolerance."""
    found = set(fingerprints).intersection(known)
    asked, stored = ([f for f in each if f.startswith(_PREFIX)] for each in (fingerprints, known))
    if asked and stored:
        reach = _TOLERANCE * len(_FREQUENCIES) ** 0.5
        distances = KDTree(_parsed(stored)).query(_parsed(asked), distance_upper_bound=reach)[0]
        found.update(each for each, apart in zip(asked, distances, strict=True) if apart < reach)
    return found


def _distinct(points: Floats) -> Floats:
    x, y, z = points.T  # Sorting one number a point is many times faster than sorting rows.
    return points[np.unique(x + np.e * y + np.pi * z, return_index=True)[1]]


def _sketch(points: Floats) -> str:
    """Write down n, and for each frequency k the sum of cos(k r) / (k sqrt(n / 2)).

    Here r is the distance of each of the (n, 3) points from their centre, over its mean. The sums
    act as a random projection: small changes of r move each by about their root mean square.
    """
    offsets = points - points.mean(0)
    radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    radii = (radii / radii.mean()).astype(np.float32)
    sums = np.array([np.cos(k * radii).sum(dtype=float) / k for k in _FREQUENCIES])
    steps = np.rint(sums / np.sqrt(len(points) / 2) / _STEP).astype(int)
    return _PREFIX + " ".join(map(str, [len(points), *steps]))


def _parsed(texts: Iterable[str]) -> Floats:
    """Return a row for each sketch, in which other numbers of vertices are out of reach."""
    rows = np.loadtxt([text.removeprefix(_PREFIX) for text in texts], ndmin=2)
    rows[:, 1:] *= np.sqrt(np.maximum(1, rows[:, :1] / _FACE_POINTS))
    rows[:, 0] /= _STEP
    return rows

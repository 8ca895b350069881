"""The descriptors of Li et al., step by step as the paper prints them. Tests use them too."""

import heapq

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from fer3dnet.baseline.hsog import BLUR, BLUR_REACH, MARGIN, PATCH, daisy
from fer3dnet.baseline.mesh_histograms import CENTRES
from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.mesh import vertex_normals


def _unit(vector: Floats) -> Floats:
    return vector / max(np.linalg.norm(vector), 1e-12)


def _quantised(x: Floats, y: Floats) -> Indices:
    with np.errstate(divide="ignore", invalid="ignore"):
        angle = np.nan_to_num(np.arctan(y / x))
    return np.floor(2 * (angle + np.pi / 2) / (2 * np.pi / 8) + 0.5).astype(int) % 8


def hsog(image: Array, pixels: Floats) -> Floats:
    """Return the (n, 8, 104) descriptors, a patch at a time."""
    padded, result = np.pad(image, MARGIN, "edge").astype(float), []
    rows, cols = np.mgrid[-MARGIN : MARGIN + 1, -MARGIN : MARGIN + 1]
    in_patch = np.maximum(abs(rows), abs(cols)) <= PATCH // 2
    for col, row in pixels.round().astype(int):
        rise, run = np.gradient(padded[row : row + 2 * MARGIN + 1, col : col + 2 * MARGIN + 1])
        for angle in -2 * np.pi * np.arange(8) / 8:
            gradients = np.maximum(np.cos(angle) * run + np.sin(angle) * rise, 0)
            y, x = np.gradient(gaussian_filter(gradients, BLUR, radius=BLUR_REACH))
            bins, magnitudes, histogram = _quantised(x, y), np.hypot(x, y), []
            for centre_x, centre_y, radius in daisy():
                inside = in_patch & (np.hypot(cols - centre_x, rows - centre_y) <= radius)
                histogram += [magnitudes[inside & (bins == entry)].sum() for entry in range(8)]
            result.append(_unit(np.array(histogram)))
    return np.reshape(result, (len(pixels), 8, -1))


def _two_rings(triangles: Indices, count: int) -> list[set[int]]:
    rings: list[set[int]] = [set() for _ in range(count)]
    for corners in triangles.tolist():
        for corner in corners:
            rings[corner].update(corners)
    return [set().union(*(rings[other] for other in ring)) for ring in rings]


def _frame(normal: Floats, toward: Floats) -> Floats:
    first = _unit(toward - (toward @ normal) * normal)
    return np.array([first, np.cross(normal, first), normal])


def curvatures(vertices: Floats, triangles: Indices) -> Floats:
    """Return the (n, 2) greatest and least curvatures, a least-squares fit at a time."""
    normals, result = vertex_normals(vertices, triangles), []
    for at, ring in enumerate(map(list, _two_rings(triangles, len(vertices)))):
        frame = _frame(normals[at], np.array([0.6, 0.8, 0.0]))
        ring = [other for other in ring if normals[other] @ normals[at] >= 0.1]
        (x, y, z), (nx, ny, nz) = frame @ (vertices[ring] - vertices[at]).T, frame @ normals[ring].T
        rows = np.r_[
            np.c_[x * x / 2, x * y, y * y / 2, x**3, x * x * y, x * y * y, y**3],
            np.c_[x, y, 0 * x, 3 * x * x, 2 * x * y, y * y, 0 * x],
            np.c_[0 * x, x, y, 0 * x, x * x, 2 * x * y, 3 * y * y],
        ]
        a, b, c = np.linalg.lstsq(rows, np.r_[z, -nx / nz, -ny / nz])[0][:3]
        result.append(np.linalg.eigvalsh([[a, b], [b, c]])[::-1])
    return np.array(result)


def _within_reach(vertices: Floats, rings: list[set[int]], start: int) -> dict[int, float]:
    found, waiting = {}, [(0.0, start)]
    while waiting and waiting[0][0] <= 22.5:
        distance, at = heapq.heappop(waiting)
        if at not in found:
            found[at], others = distance, list(rings[at] - found.keys())
            steps = np.linalg.norm(vertices[others] - vertices[at], axis=1)
            for entry in zip((distance + steps).tolist(), others, strict=True):
                heapq.heappush(waiting, entry)
    return dict(sorted(found.items()))


def mesh_histograms(vertices: Floats, triangles: Indices, landmarks: Indices) -> Floats:
    """Return the (2, n, 9, 8) meshHOG and meshHOS, a landmark at a time."""
    vertices = vertices.astype(float)
    normals, rings = vertex_normals(vertices, triangles), _two_rings(triangles, len(vertices))
    greatest, least = curvatures(vertices, triangles).T
    shapes = 0.5 - np.arctan((greatest + least) / (greatest - least)) / np.pi
    result = np.zeros((2, len(landmarks), 9, 8))
    for number, centre in enumerate(landmarks.tolist()):
        reach = _within_reach(vertices, rings, centre)
        near, distances = list(reach), np.array(list(reach.values()))
        offsets = vertices[near] - vertices[centre]
        frame = _frame(normals[centre], offsets[-1 if near[0] == centre else 0])
        nx, ny, nz = frame @ normals[near].T
        magnitudes = np.hypot(nx, ny) / np.maximum(nz, 0.1)
        degrees = np.degrees(np.arctan2(ny, nx)).round().astype(int) % 360
        votes = np.bincount(degrees, magnitudes * np.exp(-(distances**2) / (2 * 11.25**2)), 360)
        votes = gaussian_filter1d(votes, 10, mode="wrap")
        for peak in range(360):
            if votes[peak] >= max(votes[peak - 1], votes[(peak + 1) % 360], 0.8 * votes.max()):
                angle = np.radians(peak)
                turned = _frame(frame[2], np.cos(angle) * frame[0] + np.sin(angle) * frame[1])
                places, bins = offsets @ turned[:2].T, _quantised(*turned[:2] @ normals[near].T)
                classes = np.minimum(shapes[near] * 8, 7).astype(int)
                for circle, middle in enumerate(CENTRES):
                    far = np.linalg.norm(places - middle, axis=1)
                    inside, weights = far <= 10, np.exp(-(far**2) / 200)
                    hog = np.bincount(bins[inside], magnitudes[inside], 8)
                    hos = np.bincount(classes[inside], weights[inside], 8)
                    result[:, number, circle] += _unit(hog), _unit(hos)
    return np.apply_along_axis(_unit, -1, result)

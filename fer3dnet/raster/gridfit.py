"""Khan and Gilani's surfaces: regularised least squares through scattered points.

The model is that of D'Errico's gridfit, with triangle interpolation and the gradient
regulariser. The grid g minimises |A g - v|² + s² |D g|², where A interpolates it at the points,
v holds their values, D takes second differences along rows and columns, and s is the smoothness
times the ratio of A's 1-norm to D's. The system is built once for all channels, and solved by
conjugate gradients from a filled-in first guess.
"""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel
from fer3dnet.raster.zbuffer import fill_holes

MAX_STEPS = 400
# Steps end when no node beside a point moves by more than this, in the values' own units.
TOLERANCE = 1e-3


def gridfit(points: Floats, values: Floats, size: int, smoothness: float) -> Floats:
    """Fit (k, size, size) grids to (n, k) values at (n, 2) columns and rows within the grid."""
    cells = np.minimum(points.astype(np.int64), size - 2)
    across, up = (points - cells).T
    first = cells[:, 1] * size + cells[:, 0]
    # Each cell is cut along its rising diagonal.
    nodes = np.stack([first, first + np.where(across > up, 1, size), first + size + 1], 1)
    more, less = np.maximum(across, up), np.minimum(across, up)
    weights = np.stack([1 - more, more - less, less], 1)
    # Both parts of the system are scaled to the same 1-norm; the second differences' is 8.
    stiffness = (smoothness * np.bincount(nodes.ravel(), weights.ravel()).max() / 8) ** 2
    system = nodes.astype(np.uint32), weights.astype(np.float32), np.float32(stiffness)
    return np.array([_solve(*system, np.array(column, np.float32), size) for column in values.T])


@kernel
def _solve(
    nodes: Indices, weights: Floats, stiffness: np.float32, values: Floats, size: int
) -> Floats:
    wanted, mass = np.zeros(size * size, np.float32), np.zeros(size * size, np.float32)
    for point in range(len(nodes)):
        for corner in range(3):
            wanted[nodes[point, corner]] += weights[point, corner] * values[point]
            mass[nodes[point, corner]] += weights[point, corner]
    solution, pushed = wanted / mass, np.empty(size * size, np.float32)
    fill_holes(solution.reshape(size, size), np.ones((size, size), np.bool_))

    _apply(nodes, weights, stiffness, solution, pushed, size)
    residual = wanted - pushed
    direction = residual.copy()
    length = _dot(residual, residual)
    for _ in range(MAX_STEPS):
        _apply(nodes, weights, stiffness, direction, pushed, size)
        curvature = _dot(direction, pushed)
        if not curvature > 0:
            break
        step, moving = length / curvature, 0
        for at in range(len(solution)):
            solution[at] += step * direction[at]
            residual[at] -= step * pushed[at]
            moving += (abs(step * direction[at]) > TOLERANCE) & (mass[at] > 0)
        if not moving:
            break
        before, length = length, _dot(residual, residual)
        for at in range(len(solution)):
            direction[at] = residual[at] + length / before * direction[at]
    return solution.reshape(size, size)


@kernel
def _dot(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@kernel
def _apply(
    nodes: Indices, weights: Floats, stiffness: np.float32, grid: Floats, out: Floats, size: int
) -> None:
    """Multiply a flat grid by the normal equations' matrix."""
    out[:] = 0
    for stride in (1, size):
        count = len(grid) - 2 * stride
        before, centre, after = grid[:count], grid[stride:], grid[2 * stride :]
        bends = np.zeros(len(grid) + 2 * stride, np.float32)
        inner = bends[2 * stride :]
        for at in range(count):
            inner[at] = stiffness * (before[at] - centre[at] - centre[at] + after[at])
        if stride == 1:  # Rows do not wrap round.
            for row in range(size):
                inner[row * size + size - 2] = inner[row * size + size - 1] = 0
        here = bends[stride:]
        for at in range(len(grid)):
            out[at] += bends[at] - here[at] - here[at] + inner[at]
    for point in range(len(nodes)):
        a, b, c = nodes[point, 0], nodes[point, 1], nodes[point, 2]
        u, v, w = weights[point, 0], weights[point, 1], weights[point, 2]
        value = u * grid[a] + v * grid[b] + w * grid[c]
        out[a] += u * value
        out[b] += v * value
        out[c] += w * value

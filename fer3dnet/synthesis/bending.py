"""Thin-plate bending energies between faces in dense correspondence."""

from functools import reduce
from operator import add
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.core.hardware import best_device
from fer3dnet.core.threads import thread_map
from fer3dnet.synthesis.blocks import Block, affine_basis, plan_blocks

Method = Literal["sparse", "dense"]

NEIGHBOURS = 64  # Chooses nearly the same trios as the exact solve; see docs/results.md.
# Added to the kernel's diagonal, times a face's extent squared, so that vertices may coincide.
_NUGGET = 1e-13
# Kernel entries worked on at once: what stays in a CPU's cache, and what keeps a GPU busy.
_ENTRIES = {"cpu": 2**19, "cuda": 2**26}
# The least pivot, relative to what cancelled, at which single precision is good to about 0.1%.
_SINGLE_PRECISION_PIVOT = 1.5e-5
_TASKS = 16


def bending_energies(
    faces: Floats,
    method: Method = "sparse",
    neighbours: int = NEIGHBOURS,
    device: str | None = None,
) -> Floats:
    """Return the (N, N) energies to bend each of the (N, P, 3) faces, by row, into each other.

    The energy is x'Bx + y'By + z'Bz over the target's coordinates, where B is the upper left
    P x P of the inverse of [[K, S], [S', 0]], with the source's K = r^2 log r and S = [1, x, y, z].
    This is Khan and Gilani's gamma, which extends Bookstein's (1989) thin-plate spline to 3D.

    Args:
        faces: Vertices in dense correspondence.
        method: `dense` is exact, and needs 25 P^2 bytes. `sparse` is Vecchia's (1988)
            approximation, which predicts each vertex from near ones alone.
        neighbours: For `sparse`, how many near vertices predict each. P makes it exact.
        device: A torch device; by default a GPU if there is one.
    """
    faces = np.asarray(faces, np.float64)
    if faces.ndim != 3 or faces.shape[2] != 3 or faces.shape[1] < 5 or not len(faces):
        raise InputError(f"faces must have shape (N, P, 3) with P > 4, not {faces.shape}")
    if not np.isfinite(faces).all():
        raise InputError("a face has a coordinate that is NaN or infinite")
    if method not in ("sparse", "dense"):
        raise InputError(f"method must be sparse or dense, not {method!r}")
    faces = faces - faces.mean(1, keepdims=True)
    blocks = plan_blocks(faces, neighbours) if method == "sparse" else _one_block(faces[0])
    nuggets = _NUGGET * np.ptp(faces, axis=1).max(1) ** 2
    on = torch.device(device) if device else best_device()
    points, nugget = (torch.tensor(a, device=on) for a in (faces.transpose(1, 0, 2), nuggets))
    points = points.contiguous()

    def total(part: list[Block]) -> Floats:
        return reduce(add, (_block_energies(points, nugget, block) for block in part)).cpu().numpy()

    # A fixed division of the work keeps the sums the same on any number of cores.
    # A GPU gets one thread: torch's first CUDA solve fails if several start it together.
    tasks = min(_TASKS, len(blocks)) if on.type == "cpu" else 1
    parts = [blocks[first::tasks] for first in range(tasks)]
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if len(parts) > 1 else threads)
    try:
        energies = np.sum(thread_map(total, parts), axis=0)
    finally:
        torch.set_num_threads(threads)
    if not np.isfinite(energies).all():
        face = np.isfinite(energies).all(1).argmin()
        raise InputError(f"face {face} is degenerate: its points collapse or lie in one plane")
    np.fill_diagonal(energies, 0)
    return energies


def _one_block(points: Floats) -> list[Block]:
    basis = affine_basis(points)
    own = np.setdiff1d(np.arange(len(points)), basis)
    return [Block(np.r_[basis, own], len(own))]


def _block_energies(points: Tensor, nugget: Tensor, block: Block) -> Tensor:
    """Return a block's (N, N) share of the energies, given the (P, N, 3) faces."""
    local = points[torch.as_tensor(block.vertices, device=points.device)]
    local = local - local[-1]
    energies = local.new_empty(local.shape[1], local.shape[1])
    pending = torch.arange(len(energies), device=local.device)
    step = max(1, _ENTRIES[local.device.type] // len(local) ** 2)
    # Single precision is twice as fast, and will do for small blocks whose vertices are apart.
    # Not on a GPU, where a program that has turned TF32 on would get errors of 3%.
    tries_single = block.own + 4 < len(local) and local.is_cpu
    for cast in (local.float(), local) if tries_single else (local,):
        for sources in pending.split(step):
            energies[sources] = _whitened_squares(cast, sources, nugget, block.own).double()
        if not len(pending := pending[energies[pending, 0].isnan()]):
            break
    return energies


def _whitened_squares(local: Tensor, sources: Tensor, nugget: Tensor, own: int) -> Tensor:
    """Sum the squared errors, each over its variance, of predicting the last `own` vertices.

    On splines that vanish at the first four vertices the kernel is positive definite, and the
    energy is the squared length of the targets once its Cholesky factor has whitened them.
    A source whose factor is too ill-conditioned for the precision gets NaN.
    """
    xyz, targets = local[:, sources].transpose(0, 1), local.flatten(1)
    affine = torch.cat([xyz, torch.ones_like(xyz[..., :1])], 2)
    barycentric = affine[:, 4:] @ torch.linalg.inv_ex(affine[:, :4]).inverse
    to_basis = _kernel(xyz, xyz[:, :4])
    coupling = to_basis[:, 4:] - barycentric @ to_basis[:, :4] / 2
    matrix = _kernel(xyz[:, 4:], xyz[:, 4:]).baddbmm_(
        torch.cat([barycentric, coupling], 2), torch.cat([coupling, barycentric], 2).mT, alpha=-1
    )
    matrix.diagonal(dim1=1, dim2=2).add_(nugget[sources, None])
    factor, failed = torch.linalg.cholesky_ex(matrix.mT)
    if targets.shape[1] < 2 * own or own == len(local) - 4:
        bent = targets[4:] - barycentric @ targets[:4]
        whitened = torch.linalg.solve_triangular(factor, bent, upper=False)[:, -own:]
    else:  # With many faces it is cheaper to find the inverse factor's last rows first.
        last = torch.eye(len(local) - 4, dtype=local.dtype, device=local.device)[:, -own:]
        rows = torch.linalg.solve_triangular(factor.mT, last, upper=True).mT
        whitened = torch.cat([-rows @ barycentric, rows], 2) @ targets
    if local.dtype == torch.float32:
        least = factor.diagonal(dim1=1, dim2=2).amin(1).square()
        # Rounding errors scale with the terms that cancelled in the matrix.
        cancelled = (barycentric.abs().sum(2) * coupling.abs().amax(2)).amax(1)
        failed |= ~(least > _SINGLE_PRECISION_PIVOT * cancelled)
    # The kernel above is twice r^2 log r.
    squares = 2 * whitened.square().sum(1).view(len(sources), -1, 3).sum(2)
    return squares.masked_fill_(failed[:, None] > 0, torch.nan)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    """Return r^2 log r^2 between (n, a, 3) and (n, b, 3) points, as (n, a, b)."""
    a, b = first.square().sum(2, keepdim=True), second.square().sum(2, keepdim=True)
    squared = torch.cat([first, a, torch.ones_like(a)], 2) @ (
        torch.cat([-2 * second, torch.ones_like(b), b], 2).mT
    )
    squared.clamp_(min=1e-30)
    return squared.mul_(squared.log())

"""Rendering on an NVIDIA GPU, from the same pieces as the CPU's renderer."""

import math
from typing import Any

import numpy as np
import torch
from numba import config, cuda, float32
from torch import Tensor

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.raster.channels import pixel_channels, rescaled
from fer3dnet.raster.renderer import Renderer
from fer3dnet.raster.zbuffer import enlarged, halved, triangle_box, triangle_depth

# The simulator runs each thread as a Python thread.
THREADS, SIMULATED_THREADS = 512, 3


def check_gpu(renderer: Renderer, device: torch.device) -> None:
    """Refuse settings or a machine with which a GPU cannot render."""
    if renderer.surface != "zbuffer":
        raise InputError("training.render_on_gpu needs render.surface=zbuffer")
    if not config.ENABLE_CUDASIM and not (device.type == "cuda" and cuda.is_available()):
        raise InputError("training.render_on_gpu needs an NVIDIA GPU and the cuda extra")


class CudaRenderer:
    """Renders meshes that share their triangles, on the device where they are."""

    def __init__(self, renderer: Renderer, triangles: Indices) -> None:
        self.renderer = renderer
        self.constants = list(
            map(torch.tensor, (triangles, renderer.masks[0], renderer.fixed_ranges))
        )

    def __call__(self, meshes: Tensor) -> Tensor:
        """Return the (B, 3, size, size) images of (B, P, 3) mm, without waiting for them."""
        renderer, count, side = self.renderer, len(meshes), self.renderer.size + 1
        self.constants = [tensor.to(meshes.device) for tensor in self.constants]
        pyramids = meshes.new_empty(count, 1 + (side - 1).bit_length(), side, side)
        images = meshes.new_empty(count, 3, renderer.size, renderer.size)
        tensors = meshes, *self.constants, torch.empty_like(meshes), pyramids, images
        if meshes.is_cuda:
            cuda.select_device(meshes.device.index)
            stream = cuda.external_stream(torch.cuda.current_stream(meshes.device).cuda_stream)
            launch = _render[count, THREADS, stream]
            arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in tensors]
        else:
            launch, arrays = _render[count, SIMULATED_THREADS], [t.numpy() for t in tensors]
        lengths = renderer.field_mm / renderer.size, renderer.radius_mm, renderer.depth_mm
        launch(*arrays, *np.array(lengths, np.float32), renderer.angles == "seamless")
        return images


def device_function(function: Any) -> Any:
    """Compile a function for the GPU, even one that is already a helper of the CPU's kernels."""
    return cuda.jit(device=True)(getattr(function, "py_func", function))


_halved, _enlarged = device_function(halved), device_function(enlarged)


@device_function
def _project(mesh: Floats, pixel_mm: float, middle: float, pixels: Floats) -> None:
    for at in range(cuda.threadIdx.x, len(pixels), cuda.blockDim.x):
        pixels[at, 0] = middle + mesh[at, 0] / pixel_mm
        pixels[at, 1] = middle - mesh[at, 1] / pixel_mm
        pixels[at, 2] = mesh[at, 2]
    cuda.syncthreads()


@device_function
def _draw(
    pixels: Floats, triangles: Indices, pixel_mm: float, radius: float, depth: Floats
) -> None:
    side = len(depth)
    for at in range(cuda.threadIdx.x, side * side, cuda.blockDim.x):
        depth[at // side, at % side] = -math.inf
    cuda.syncthreads()
    for at in range(cuda.threadIdx.x, len(triangles), cuda.blockDim.x):
        a, b, c = pixels[triangles[at, 0]], pixels[triangles[at, 1]], pixels[triangles[at, 2]]
        box = triangle_box((a[0], a[1]), (b[0], b[1]), (c[0], c[1]), side, side)
        left, low, width, height, weights = box
        for y in range(int(height)):
            for x in range(int(width)):
                z = triangle_depth(weights, (a[2], b[2], c[2]), float32(x), float32(y))
                if z > -math.inf:
                    cuda.atomic.max(depth, (int(low) + y, int(left) + x), z)
    cuda.syncthreads()
    for at in range(cuda.threadIdx.x, side * side, cuda.blockDim.x):
        row, col, middle = at // side, at % side, float32((side - 1) / 2)
        across = (float32(row) - middle) ** 2 + (float32(col) - middle) ** 2
        if not across * pixel_mm**2 + depth[row, col] ** 2 <= radius**2:
            depth[row, col] = math.nan
    cuda.syncthreads()


@device_function
def _fill_holes(pyramid: Floats) -> None:
    last = pyramid.shape[1] - 1
    for level in range(1, len(pyramid)):
        wide, side = (last >> (level - 1)) + 1, (last >> level) + 1
        for at in range(cuda.threadIdx.x, side * side, cuda.blockDim.x):
            row, col = at // side, at % side
            pyramid[level, row, col] = _halved(pyramid[level - 1, :wide, :wide], row, col)
        cuda.syncthreads()
    for level in range(len(pyramid) - 2, -1, -1):
        side, narrow = (last >> level) + 1, (last >> (level + 1)) + 1
        for at in range(cuda.threadIdx.x, side * side, cuda.blockDim.x):
            row, col = at // side, at % side
            if math.isnan(pyramid[level, row, col]):
                pyramid[level, row, col] = _enlarged(pyramid[level + 1, :narrow, :narrow], row, col)
        cuda.syncthreads()


@device_function
def _normalise(channel: Floats, mask: Array, bounds: Floats, measured: bool) -> None:
    size = len(mask)
    if measured:
        low, high = float32(math.inf), float32(-math.inf)
        for at in range(cuda.threadIdx.x, size * size, cuda.blockDim.x):
            if mask[at // size, at % size]:
                value = channel[at // size, at % size]
                low, high = min(low, value), max(high, value)
        cuda.atomic.min(bounds, 0, low)
        cuda.atomic.max(bounds, 1, high)
    cuda.syncthreads()
    for at in range(cuda.threadIdx.x, size * size, cuda.blockDim.x):
        row, col = at // size, at % size
        channel[row, col] = rescaled(channel[row, col], bounds[0], bounds[1], mask[row, col])
    cuda.syncthreads()


def _render_image(
    meshes: Floats,
    triangles: Indices,
    mask: Array,
    ranges: Floats,
    pixels: Floats,
    pyramids: Floats,
    images: Floats,
    pixel_mm: float,
    radius_mm: float,
    depth_mm: float,
    seamless: bool,
) -> None:
    """One block of threads makes one image."""
    number, size = cuda.blockIdx.x, len(mask)
    depth, image = pyramids[number, 0], images[number]
    _project(meshes[number], pixel_mm, float32(size / 2), pixels[number])
    _draw(pixels[number], triangles, pixel_mm, radius_mm, depth)
    _fill_holes(pyramids[number])
    for at in range(cuda.threadIdx.x, size * size, cuda.blockDim.x):
        row, col = at // size, at % size
        around = depth[row, col], depth[row, col + 1], depth[row + 1, col], depth[row + 1, col + 1]
        channels = pixel_channels(around, pixel_mm, depth_mm, seamless)
        image[0, row, col], image[1, row, col], image[2, row, col] = channels
    bounds = cuda.shared.array(2, float32)
    for channel in range(3):
        if cuda.threadIdx.x == 0:
            bounds[0] = ranges[channel, 0] if len(ranges) else math.inf
            bounds[1] = ranges[channel, 1] if len(ranges) else -math.inf
        cuda.syncthreads()
        _normalise(image[channel], mask, bounds, len(ranges) == 0)


_render = cuda.jit(_render_image)

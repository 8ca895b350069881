"""Depth, azimuth and elevation, seen from the front (Khan and Gilani)."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats
from fer3dnet.core.faces import Layout
from fer3dnet.core.hardware import CPU
from fer3dnet.core.parts import part
from fer3dnet.encoders.vertices import Vertices
from fer3dnet.raster.renderer import CHANNELS, Renderer


@part
class FrontalImages(Vertices):
    """Mixes meshes, and renders them to (3, size, size) images in [0, 1].

    `Renderer` explains the settings. An evaluated scan is drawn from its own surface.

    Attributes:
        on_gpu: Whether to mix and render on the training GPU, and not in loader processes.
    """

    size: int = 64
    field_mm: float = 168
    angles: Literal["polar", "seamless"] = "polar"
    scaling: Literal["minmax", "fixed"] = "minmax"
    radius_mm: float = 100
    depth_mm: float = 60
    mask_mm: tuple[float, float, float] | None = (60, 76, 82)
    surface: Literal["zbuffer", "gridfit"] = "zbuffer"
    smoothness: float = 1
    on_gpu: bool = False

    guided = True
    file_format = "png"

    def __post_init__(self) -> None:
        self.renderer = Renderer(**{name: getattr(self, name) for name in Renderer.model_fields})

    @property
    def shape(self) -> tuple[int, ...]:
        """Three channels of a square image."""
        return self.renderer.shape

    @cached_property
    def layout(self) -> Layout:
        """That of the mesh."""
        return replace(Vertices(vertices=self.vertices).layout, is_rendered=True)

    def finish(self, values: Tensor) -> Tensor:
        """Render (B, 3, P) meshes, on the device where they are."""
        if values.is_cuda:
            return self._cuda_renderer(values.mT.contiguous())
        meshes = values.numpy()
        return torch.from_numpy(self.renderer.batch(len(meshes), lambda at: self.mesh(meshes[at])))

    def encode(self, face: Surface) -> Floats:
        """Render a scan."""
        return self.renderer.batch(1, lambda _: face.mesh())[0]

    def preview(self, encoded: Floats) -> dict[str, Floats]:
        """Name the channels."""
        return dict(zip(CHANNELS, encoded, strict=True))

    def mixing_device(self, device: torch.device) -> torch.device:
        """Return the GPU if it was asked for and can render, and else the CPU."""
        if not self.on_gpu:
            return CPU
        from fer3dnet.raster.cuda import check_gpu  # Needs the cuda extra.

        check_gpu(self.renderer, device)
        return device

    @cached_property
    def _cuda_renderer(self) -> Any:
        from fer3dnet.raster.cuda import CudaRenderer

        return CudaRenderer(self.renderer, self.template.triangles)

"""Endless, seeded streams of a network's training images.

Any stretch of one can be had directly, so ranks and resumed runs need no state.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter

from fer3dnet.align.maps import Mapper
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.raster.renderer import Renderer
from fer3dnet.synthesis.blending import FIELDS, Blender, smooth_fields
from fer3dnet.synthesis.synthetic import SyntheticSet
from fer3dnet.synthesis.wide import MAP_REGION_MM, WideSet

FaceSet: TypeAlias = SyntheticSet | WideSet

# Every face gets some of every fault, so at full strength they would drown a clean scan's detail.
FAULT_SPREAD, FAULT_TERMS, FAULT_REGIONAL = 0.7, 3, 0.35
# The share of faces whose slopes are blurred, as by a coarse or noisy sensor, and how widely.
BLURRED, BLUR_ROWS = 0.35, 1 / 48
DRIFT_MM, DRIFT = 25, 1.2
_NOISE_PIXELS = 48  # Finer maps get stronger noise, which then averages out to the same.


@dataclass(frozen=True, eq=False)
class RenderedStream:
    """Mixes meshes, and renders them from the front."""

    faces: FaceSet
    triangles: Indices
    renderer: Renderer

    def batch(self, seed: int, first: int, count: int) -> tuple[Floats, Indices]:
        """Return (count, 3, size, size) images and their classes."""
        if isinstance(self.faces, SyntheticSet):  # Mixed on the threads that draw them.
            trios = self.faces.draw(seed, first, count)
            return self.faces.images(trios, self.renderer), self.faces.labels[trios]
        meshes, labels = self.faces.mixed(seed, first, count)
        return self.images(meshes), labels

    def images(self, meshes: Floats) -> Floats:
        """Render (n, P, 3) meshes."""
        return self.renderer(meshes, self.triangles)


@dataclass(frozen=True, eq=False)
class MappedStream:
    """Mixes maps, and adds what a sensor might.

    Attributes:
        faces: A set whose values are (N, pixels, channels) maps.
        faults: (n, pixels, channels) how the maps of real faces changed when they were rescanned.
        mapper: What drew the maps.
    """

    faces: FaceSet
    faults: Floats
    mapper: Mapper

    def batch(self, seed: int, first: int, count: int) -> tuple[Floats, Indices]:
        """Return (count, channels, size, size / 2) maps and their classes."""
        maps, labels = self.faces.mixed(seed, first, count)
        rng = np.random.default_rng([seed, first, 1])
        if len(self.faults):
            self._blur(maps, rng)
            self._blender.add(maps, self.faults, FAULT_SPREAD, FAULT_TERMS, rng)
        if self.mapper.settings.noise:
            self._add_noise(maps, rng)
        return self.images(maps), labels

    def images(self, maps: Floats) -> Floats:
        """Undo `flat_maps`, without copying."""
        channels, rows, cols = self.mapper.settings.shape
        return maps.reshape(-1, rows, cols, channels).transpose(0, 3, 1, 2)

    def _blur(self, maps: Floats, rng: np.random.Generator) -> None:
        """Weaken some faces' own detail, which faults taken from other faces cannot do."""
        images, chosen = self.images(maps), np.flatnonzero(rng.random(len(maps)) < BLURRED)
        detail = images[chosen, 3:]
        smooth = gaussian_filter(detail, BLUR_ROWS * images.shape[2], truncate=2, axes=(2, 3))
        amounts = rng.uniform(0.3, 1, (len(chosen), 1, 1, 1)).astype(np.float32)
        images[chosen, 3:] = detail + amounts * (smooth * self.mapper.shown - detail)

    def _add_noise(self, maps: Floats, rng: np.random.Generator) -> None:
        """Add stretches of stored noise, which is far quicker than drawing it."""
        grain, drift, strength = self._noise
        for face, start in zip(maps, rng.integers(len(grain) // 2, size=len(maps)), strict=True):
            noise = grain[start : start + face.size].reshape(face.shape)
            face += strength * (noise + drift[rng.integers(len(drift))])

    @cached_property
    def _blender(self) -> Blender:
        return Blender(self._places, self.faults.shape[2], MAP_REGION_MM, FAULT_REGIONAL)

    @cached_property
    def _places(self) -> Floats:
        return self.mapper.places.reshape(-1, 2)

    @cached_property
    def _noise(self) -> tuple[Floats, Floats, Floats]:
        """Flat noise for each value, (k, P, C) smooth noise, and the (P, C) strength of both."""
        settings, maps, shown = self.mapper.settings, self.faces.faces, self.mapper.shown.ravel()
        rng = np.random.default_rng(0)
        grain = rng.standard_normal(256 * maps[0].size, np.float32) * settings.size / _NOISE_PIXELS
        fields = DRIFT * smooth_fields(self._places, DRIFT_MM, 1)
        drift = fields[rng.integers(FIELDS, size=(512, maps.shape[2]))].transpose(0, 2, 1).copy()
        spread = np.sqrt(maps[:, shown].var(0).mean(0))
        return grain, drift, settings.noise * spread * shown[:, None]


Stream: TypeAlias = RenderedStream | MappedStream


def flat_maps(maps: Floats) -> Floats:
    """Turn (n, channels, rows, cols) maps into the (n, pixels, channels) values that are mixed."""
    count, channels, rows, cols = maps.shape
    return np.ascontiguousarray(maps.reshape(count, channels, rows * cols).swapaxes(1, 2))

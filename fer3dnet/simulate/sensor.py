"""Any scene, as one of many kinds of range sensor and its meshing software would deliver it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter
from scipy.spatial.transform import Rotation

from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.core.mesh import grid_triangles
from fer3dnet.headmodel.face import face_model
from fer3dnet.raster.zbuffer import draw_depth, filled
from fer3dnet.simulate.clutter import Mesh

_CENTRE = np.array([0, -5, -35], np.float32)


@dataclass(frozen=True)
class Sensor:
    """One view of a scene.

    Attributes:
        degrees: How far the head is turned about x and y, and rolled about z.
        step_mm: Distance between points.
        blur_mm: Standard deviation of the sensor's own smoothing.
        noise_mm: Standard deviation of depth.
        grain_mm: How far apart points still have like noise.
        mouth: Whether its inside is seen, left empty as by structured light, or spanned.
        holes: The mean number of holes at the brows, eyes, nose and lips.
        steepest: The slope beyond which the sensor gets nothing back.
        cliff_mm: The greatest step in depth that is meshed.
    """

    degrees: tuple[float, float, float]
    step_mm: float
    blur_mm: float
    noise_mm: float
    grain_mm: float
    mouth: Literal["seen", "empty", "bridged"]
    holes: float
    steepest: float
    cliff_mm: float

    @property
    def turn(self) -> Floats:
        """The (3, 3) rotation from the head's frame to the sensor's."""
        return Rotation.from_euler("xyz", self.degrees, degrees=True).as_matrix().astype(np.float32)

    def capture(
        self, scene: Mesh, face: Floats | None, rng: np.random.Generator, reach_mm: float = 115
    ) -> Mesh:
        """Scan a scene, in which the face model lies at the (p, 3) vertices `face`.

        Returns:
            A mesh in the scene's frame, that reaches `reach_mm` to each side of the view.
        """
        half, turn = int(reach_mm / self.step_mm), self.turn
        size, cell = 2 * half + 1, np.array([self.step_mm, self.step_mm, 1], np.float32)
        middle = np.array([half, half, 0], np.float32)

        def pixels(points: Floats) -> Floats:
            return ((points - _CENTRE) @ turn.T / cell + middle).astype(np.float32)

        depth = draw_depth(pixels(scene[0]), scene[1], size, size)
        if face is not None:
            self._spoil_features(depth, pixels(face), rng)
        with np.errstate(invalid="ignore"):
            known = np.hypot(*np.gradient(depth)) < self.steepest * self.step_mm
        if self.blur_mm:
            smooth = gaussian_filter(depth, self.blur_mm / self.step_mm, truncate=2)
            depth = np.where(np.abs(smooth - depth) < 3, smooth, depth)
        noise = gaussian_filter(
            rng.standard_normal(depth.shape, np.float32), self.grain_mm / self.step_mm, truncate=2
        )
        depth += self.noise_mm / noise.std() * noise

        known &= np.isfinite(depth)
        rows, cols = np.nonzero(known)
        points, triangles = np.c_[cols, rows, depth[known]], grid_triangles(known)
        a, b, c = depth[known][triangles.T]
        steps = np.maximum(np.maximum(a, b), c) - np.minimum(np.minimum(a, b), c)
        triangles = triangles[steps < self.cliff_mm].astype(np.int32)
        return (points.astype(np.float32) - middle) * cell @ turn + _CENTRE, triangles

    def _spoil_features(self, depth: Floats, face: Floats, rng: np.random.Generator) -> None:
        """Make holes, and empty or span the mouth, given the face's (p, 3) pixels."""
        model = face_model()
        if self.mouth != "seen":
            sheet = draw_depth(face, model.mouth_triangles, *depth.shape)
            gap: Mask = depth < sheet + rng.uniform(0, 5)
            if margin := round(rng.uniform(0, 2.5) / self.step_mm):
                gap = binary_dilation(gap, iterations=margin)
            depth[gap] = np.nan
            if self.mouth == "bridged":
                depth[gap] = gaussian_filter(filled(depth), 1.5 / self.step_mm)[gap]
        rows, cols = np.ogrid[: depth.shape[0], : depth.shape[1]]
        for col, row, _ in face[model.landmarks[rng.integers(17, 68, rng.poisson(self.holes))]]:
            wide, high = rng.uniform(1, [8, 5]) * rng.choice([1, 1, 1, 2]) / self.step_mm
            depth[((cols - col) / wide) ** 2 + ((rows - row) / high) ** 2 < 1] = np.nan


def random_sensor(rng: np.random.Generator, turned: float = 0.4, noisy: float = 0.25) -> Sensor:
    """Draw a scanner or, with the probability `noisy`, a depth camera; `turned` heads look away."""
    pitch, yaw, roll = rng.normal(0, 6, 3)
    if rng.random() < turned:
        pitch, yaw = rng.normal(0, 15), rng.uniform(-72, 72)
    elif rng.random() < 0.15:
        pitch = rng.uniform(-35, 35)
    is_camera = rng.random() < noisy
    step_mm = rng.uniform(2.5, 5) if rng.random() < 0.17 else rng.uniform(1.1, 2.2)
    return Sensor(
        (pitch, yaw, roll),
        step_mm,
        blur_mm=rng.uniform(0.8, 3) if rng.random() < (0.6 if is_camera else 0.15) else 0,
        noise_mm=rng.uniform(0.4, 1.8) if is_camera else rng.uniform(0, 0.3),
        grain_mm=rng.uniform(0.8, 3) if is_camera else 0,
        mouth=rng.choice(["seen", "empty", "bridged"], p=[0.44, 0.28, 0.28]),
        holes=rng.choice([0, 1, 4]),
        steepest=rng.uniform(2.5, 10) if is_camera or rng.random() < 0.3 else np.inf,
        cliff_mm=rng.uniform(3, 10) * step_mm + 5 if rng.random() < 0.7 else np.inf,
    )

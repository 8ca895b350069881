"""The registered mesh itself, as a model's input."""

from functools import cached_property

import numpy as np

from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.faces import Layout
from fer3dnet.core.parts import part
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.raster.portrait import portrait

# On a mesh, a quicker change of mixing weights would itself raise a bump.
REGION_MM = 45


@part
class Vertices(Encoder):
    """The (3, P) x, y and z in mm of the template's vertices on the face, in the standard frame."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Three coordinates of each vertex."""
        return 3, self.vertices

    @cached_property
    def layout(self) -> Layout:
        """Each vertex lies at its place on the mean face."""
        return Layout(self.template.vertices[:, :2], region_mm=REGION_MM)

    def fields(self, face: Surface) -> Floats:
        """Return the vertices, channels first."""
        return np.ascontiguousarray(template_mesh(face, self.template).T)

    def mesh(self, values: Floats) -> tuple[Floats, Indices]:
        """Return the template's mesh at those vertices."""
        return np.ascontiguousarray(values.T), self.template.triangles

    def preview(self, encoded: Floats) -> dict[str, Floats]:
        """Draw the mesh."""
        return {"vertices": portrait(*self.mesh(encoded))}

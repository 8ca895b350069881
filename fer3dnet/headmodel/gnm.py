"""GNM's head, whose expressions were learnt from real scans. CREDITS.md gives its source."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fer3dnet.core.arrays import Floats, Indices

EMBEDDED_GNM = Path(__file__).with_name("gnm.npz")


@dataclass(frozen=True, eq=False)
class Gnm:
    """A whole head is `neutral + w . expression`, in the frame of the embedded face.

    Attributes:
        neutral: (n, 3) mm.
        triangles: (m, 3) indices.
        identity: (3, n, 3) mm, how three people differ from the mean.
        expression: (k, n, 3) mm.
        regions: (k,) what each shape moves: 0 and 1 an eye, 2 the lower face and 3 the tongue.
        samples: The (count, k) weights w of each named kind of expression.
        face_corners: (p, 3) vertices between which each vertex of the embedded face lies.
        face_weights: (p, 3) barycentric weights on those corners.
    """

    neutral: Floats
    triangles: Indices
    identity: Floats
    expression: Floats
    regions: Indices
    samples: dict[str, Floats]
    face_corners: Indices
    face_weights: Floats

    def on_face(self, values: Floats) -> Floats:
        """Interpolate (..., n, 3) values at the (..., p, 3) vertices of the embedded face."""
        return (self.face_weights[:, None] @ values[..., self.face_corners, :])[..., 0, :]


@cache
def load_gnm() -> Gnm:
    """Read the embedded copy, which tools/bake_gnm.py wrote."""
    with np.load(EMBEDDED_GNM) as arrays:
        return Gnm(
            arrays["neutral"],
            arrays["triangles"],
            arrays["identity"].astype(np.float32),
            arrays["expression_int8"] * arrays["expression_step"][:, None, None],
            arrays["regions"],
            dict(zip(arrays["sample_names"].tolist(), arrays["samples"].astype("f4"), strict=True)),
            arrays["face_corners"],
            arrays["face_weights"],
        )

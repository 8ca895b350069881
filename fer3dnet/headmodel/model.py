"""A linear model of heads: a mean, identity modes and expression shapes."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.mesh import checked_triangles

EMBEDDED = Path(__file__).with_name("head.npz")
NOSE_TIP = 30
INNER_LANDMARKS = slice(17, 68)
_KEYS = ("neutral", "triangles", "identity", "expression", "expression_names", "landmarks68")


@dataclass(frozen=True, eq=False)
class HeadModel:
    """A head is `neutral + a . identity + w . expression`, with a ~ N(0, 1) and w in [0, 1].

    Attributes:
        neutral: (n, 3) mm.
        triangles: (m, 3) indices, anticlockwise from outside.
        identity: (identities, n, 3) mm.
        expression: (expressions, n, 3) mm.
        expression_names: ARKit's name of each expression shape.
        landmarks: (68,) vertex of each iBUG landmark.
    """

    neutral: Floats
    triangles: Indices
    identity: Floats
    expression: Floats
    expression_names: tuple[str, ...]
    landmarks: Indices

    def actions(self) -> list[str]:
        """Name each expression shape without its side, so that both sides share a name."""
        sided = {name[: -len("Left")] for name in self.expression_names if name.endswith("Left")}
        sided -= {"jaw", "mouth"}  # jawLeft is a direction, not one side of a pair.
        return [
            next((action for action in sided if name.startswith(action)), name.partition("_")[0])
            for name in self.expression_names
        ]


@cache
def load_head_model(path: Path = EMBEDDED) -> HeadModel:
    """Read a head model in the format of docs/simulation.md."""
    with blaming(path), path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                neutral, triangles, identity, expression, names, marks = (arrays[k] for k in _KEYS)
        except (KeyError, ValueError, BadZipFile):
            raise InputError(f"a head model is an .npz of the arrays {', '.join(_KEYS)}") from None
        count = len(neutral)
        if not (
            neutral.shape == identity.shape[1:] == expression.shape[1:] == (count, 3)
            and names.shape == expression.shape[:1]
            and marks.shape == (68,)
            and 0 <= marks.min() <= marks.max() < count
        ):
            raise InputError("the shapes of its arrays do not match docs/simulation.md")
        across, up = neutral[marks[45]] - neutral[marks[36]], neutral[marks[27]] - neutral[marks[8]]
        if not (60 < across[0] < 130 and up[1] > 60):
            raise InputError("a head model must be in millimetres, with x right and y up")
        return HeadModel(
            neutral.astype(np.float32),
            checked_triangles(triangles, count),
            identity.astype(np.float32),
            expression.astype(np.float32),
            tuple(names.tolist()),
            marks.astype(np.int64),
        )

"""Names for array types. Docstrings give shapes and units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def plain_array(values: Array, kind: type[np.generic]) -> Array:
    """Copy an array only if kernels would be compiled again for it, as for a view of bytes."""
    return np.require(values, kind, ["C", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])

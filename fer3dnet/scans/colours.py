"""The colours of a scan's points, on the scales that tools save them on."""

import numpy as np

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.errors import InputError

_SCALES = (1, 255, 65535)
_OVERSHOOT = 1.1  # Resampling and exposure push some colours a little past white.


def unit_colours(values: Array) -> Floats:
    """Scale (n, 3) colours from 0-1, 0-255 or 0-65535 to float32 in [0, 1]. NaN is no colour."""
    colours = np.array(values, np.float32, order="C")
    colours[np.isinf(colours)] = np.nan
    highest = np.fmax.reduce(colours, axis=None, initial=0)
    lowest = np.fmin.reduce(colours, axis=None, initial=0)
    scales = _SCALES if values.dtype.kind == "f" else _SCALES[1:]
    scale = next((scale for scale in scales if highest <= _OVERSHOOT * scale), None)
    if scale is None or lowest < (1 - _OVERSHOOT) * scale:
        raise InputError(
            f"its colours run from {lowest:g} to {highest:g}, not from 0 to 1, 255 or 65535"
        )
    return (colours / scale).clip(0, 1)


def are_blank(colours: Floats) -> bool:
    """Say whether (n, 3) colours are all alike, as exporters write for a scan that has none."""
    return not (np.fmax.reduce(colours) > np.fmin.reduce(colours)).any()


def look_like_colours(values: Floats) -> bool:
    """Tell three unnamed columns of colours from normals, intensities and other measurements."""
    values = values[np.isfinite(values).all(1)]
    if not len(values) or values.min() < 0 or values.max() > 255:
        return False
    if values.max() > 1:
        return bool((values == np.rint(values)).all())
    return not np.allclose(np.linalg.norm(values[values.any(1)], axis=1), 1, atol=0.02)

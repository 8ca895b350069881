"""Rendered channels as a picture file."""

import io

import numpy as np
from PIL import Image

from fer3dnet.core.arrays import Floats


def channels_png(image: Floats, rgb: bool) -> bytes:
    """Encode (channels, n, n) values in [0, 1] as greys side by side, or three of them as RGB."""
    levels = (image * 255 + 0.5).astype(np.uint8)
    picture = Image.fromarray(np.dstack(list(levels)) if rgb else np.hstack(list(levels)))
    picture.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()

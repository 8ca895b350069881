"""Pictures of faces and of training, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

from fer3dnet.core.arrays import Floats

_TILE, _CAPTION, _DPI = 160, 22, 110  # Pixels.


def picture_grid(rows: int, cols: int, inches: float = 1.5) -> tuple[Figure, list[list[Axes]]]:
    """Return a figure of square panels without axes."""
    figure = Figure((cols * inches, rows * (inches + 0.25)))
    figure.subplots_adjust(0.02, 0.01, 0.99, 1 - 0.35 / figure.get_figheight(), 0.04, 0.2)
    panels = figure.subplots(rows, cols, squeeze=False)
    for panel in panels.flat:
        panel.set_axis_off()
    return figure, panels.tolist()


def show(panel: Axes, grey: Floats, title: str = "") -> None:
    """Draw an (n, n) image in [0, 1]."""
    panel.imshow(grey, cmap="gray", vmin=0, vmax=1)
    panel.set_title(title, fontsize=8, parse_math=False)


def png(figure: Figure) -> bytes:
    """Encode a figure."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def faces_picture(rows: Sequence[Sequence[tuple[str, Floats]]]) -> bytes:
    """Lay out rows of titled pictures in [0, 1]. Matplotlib would take several times as long."""
    sheet = Image.new("L", (max(map(len, rows)) * _TILE, len(rows) * (_TILE + _CAPTION)), 255)
    pen, font = ImageDraw.Draw(sheet), ImageFont.truetype(findfont("DejaVu Sans"), 12)
    for row, pictures in enumerate(rows):
        for col, (title, grey) in enumerate(pictures):
            top, left = row * (_TILE + _CAPTION) + _CAPTION, col * _TILE
            sheet.paste(_tile(grey), (left, top))
            pen.text((left + _TILE // 2, top - 5), title, 0, font, "ms")
    return _encoded(sheet)


def curves_picture(history: Sequence[Mapping[str, Any]]) -> bytes:
    """Plot the losses and the validation score against the step."""
    figure = Figure((9.5, 3))
    figure.subplots_adjust(0.07, 0.16, 0.99, 0.96, 0.18)
    losses, scores = figure.subplots(1, 2)
    curves = {name: [epoch[name] for epoch in history] for name in history[0]}
    epochs = zip([0, *curves["step"]], curves["step"], curves["train/loss"], strict=False)
    steps = [np.linspace(start, end, len(each) + 1)[1:] for start, end, each in epochs]
    losses.plot(np.concatenate(steps), np.concatenate(curves["train/loss"]), label="training")
    losses.plot(curves["step"], curves["val/loss"], ".-", label="validation")
    losses.legend(frameon=False)
    losses.set(xlabel="step", ylabel="loss", ylim=(0, None))
    scores.plot(curves["step"], curves["val/balanced_accuracy"], ".-", color="C1")
    scores.set(xlabel="step", ylabel="balanced accuracy, validation", ylim=(0, 1))
    for panel in (losses, scores):
        panel.spines[["top", "right"]].set_visible(False)
    return png(figure)


def mistake_picture(face: Floats | None, channel: Floats, saliency: Floats | None) -> bytes:
    """Show a scan, and beside it a picture of its input under the saliency, if there is one."""
    sheet, given = Image.new("RGB", (2 * _TILE, _TILE), "white"), _tile(channel).convert("RGB")
    if saliency is not None:
        heat = gaussian_filter(saliency, len(saliency) / 64)
        colours = colormaps["inferno"]((heat - heat.min()) / (np.ptp(heat) or 1))[..., :3]
        given = Image.blend(given, _tile(colours), 0.75)
    sheet.paste(_tile(channel if face is None else face))
    sheet.paste(given, (_TILE, 0))
    return _encoded(sheet)


def _tile(picture: Floats) -> Image.Image:
    image = Image.fromarray((255 * np.nan_to_num(picture, nan=1).clip(0, 1)).astype(np.uint8))
    return image.resize((_TILE - 4, _TILE - 4), Image.Resampling.BOX)


def _encoded(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "png", compress_level=3)
    return file.getvalue()

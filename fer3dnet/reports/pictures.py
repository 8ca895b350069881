"""Pictures of faces and of training, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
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
    """Lay out rows of titled pictures in [0, 1], on one image, as many axes are slow to draw."""
    height, width = len(rows) * (_TILE + _CAPTION), max(map(len, rows)) * _TILE
    sheet, figure = (
        np.ones((height, width), np.float32),
        Figure((width / _DPI, height / _DPI), _DPI),
    )
    for row, pictures in enumerate(rows):
        for col, (title, grey) in enumerate(pictures):
            top, left, side = row * (_TILE + _CAPTION) + _CAPTION, col * _TILE, _TILE - 4
            tile = Image.fromarray(grey.astype(np.float32)).resize(
                (side, side), Image.Resampling.BOX
            )
            sheet[top : top + side, left : left + side] = np.asarray(tile)
            x, y = (left + side / 2) / width, 1 - (top - 5) / height
            figure.text(x, y, title, fontsize=8, ha="center", parse_math=False)
    figure.figimage(sheet, cmap="gray", vmin=0, vmax=1, zorder=-1)
    return png(figure)


def curves_picture(history: Sequence[Mapping[str, Any]]) -> bytes:
    """Plot the losses and the validation score against the step."""
    figure = Figure((9.5, 3), layout="constrained")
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
    figure, ((scan, given),) = picture_grid(1, 2, 1.3)
    figure.set_figheight(1.3)
    figure.subplots_adjust(0, 0, 1, 1, 0)
    show(scan, channel if face is None else face)
    show(given, channel)
    if saliency is not None:
        given.imshow(gaussian_filter(saliency, len(saliency) / 64), cmap="inferno", alpha=0.75)
    return png(figure)

"""Pictures of faces and of training, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from fer3dnet.core.arrays import Floats
from fer3dnet.render.renderer import CHANNELS, Renderer
from fer3dnet.synthesis.synthetic import SyntheticSet

# Draws faces for people to look at, not for a network.
PORTRAIT = Renderer(
    size=256,
    field_mm=190,
    angles="seamless",
    scaling="fixed",
    mask_mm=(68, 84, 92),
    radius_mm=112,
    depth_mm=112,
)


def shaded(portraits: Floats) -> Floats:
    """Light (B, 3, n, n) images of `PORTRAIT` from the upper left, giving (B, n, n) greys."""
    azimuth, elevation = (portraits[:, 1:].swapaxes(0, 1) - 0.5) * np.pi
    light = np.cos(elevation) * (0.88 * np.cos(azimuth) - 0.28 * np.sin(azimuth))
    light += 0.38 * np.sin(elevation)
    return np.where(portraits.any(1), 0.1 + 0.82 * light.clip(0, 1), 1)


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
    figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return file.getvalue()


def trios_picture(faces: SyntheticSet, renderer: Renderer) -> bytes:
    """Show each emotion's most different trio, its mean, and what the network is given."""
    strongest = {group.emotion: number for number, group in enumerate(faces.groups)}
    figure, panels = picture_grid(len(strongest), 7)
    for row, group in zip(panels, strongest.values(), strict=True):
        first = faces.starts[group]
        meshes = np.r_[faces.faces[faces.trios[first]], faces.face(first)[None]]
        people = [faces.subjects[face] for face in faces.trios[first]]
        greys = [*shaded(PORTRAIT(meshes, faces.template.triangles))]
        greys += [*faces.images(np.array([first]), renderer)[0]]
        titles = [*people, f"mean: {faces.groups[group]}", *CHANNELS]
        for panel, grey, title in zip(row, greys, titles, strict=True):
            show(panel, grey, title)
    return png(figure)


def curves_picture(history: Sequence[Mapping[str, float]]) -> bytes:
    """Plot the losses and the validation score against the step."""
    figure = Figure((9.5, 3), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    curves = {name: [epoch[name] for epoch in history] for name in history[0]}
    losses.plot(curves["step"], curves["train/loss"], ".-", label="training")
    losses.plot(curves["step"], curves["val/loss"], ".-", label="validation")
    losses.legend(frameon=False)
    losses.set(xlabel="step", ylabel="loss", ylim=(0, None))
    scores.plot(curves["step"], curves["val/balanced_accuracy"], ".-", color="C1")
    scores.set(xlabel="step", ylabel="balanced accuracy, validation", ylim=(0, 1))
    for panel in (losses, scores):
        panel.spines[["top", "right"]].set_visible(False)
    return png(figure)


def saliency_picture(image: Floats, saliency: Floats) -> bytes:
    """Show a (3, n, n) input's elevation channel, plain and under its (n, n) saliency."""
    figure, ((plain, lit),) = picture_grid(1, 2, 1.3)
    figure.set_figheight(1.3)
    figure.subplots_adjust(0, 0, 1, 1, 0)
    heat = gaussian_filter(saliency, len(saliency) / 64) * image.any(0)
    show(plain, image[2])
    show(lit, image[2])
    lit.imshow(heat, cmap="inferno", alpha=0.75)
    return png(figure)

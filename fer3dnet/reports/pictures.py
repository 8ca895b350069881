"""Pictures of faces and of training, as PNG bytes."""

import io
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from fer3dnet.align.views import View, channel_names, named_greys
from fer3dnet.core.arrays import Floats
from fer3dnet.headmodel.template import Template
from fer3dnet.raster.renderer import Renderer
from fer3dnet.synthesis.streams import FaceSet, Stream
from fer3dnet.synthesis.synthetic import SyntheticSet
from fer3dnet.synthesis.wide import WideSet

# Four titles, their (4, P, 3) meshes, and a network's input.
_Row = tuple[list[str], Floats, Floats]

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


def faces_picture(meshes: FaceSet, template: Template, stream: Stream, view: View) -> bytes:
    """Show, for each emotion, faces that are mixed or were, and what the network is given."""
    rows = list(
        _trio_rows(meshes, stream)
        if isinstance(meshes, SyntheticSet)
        else _wide_rows(meshes, stream)
    )
    figure, panels = picture_grid(len(rows), 4 + len(channel_names(view)))
    for row, (titles, faces, image) in zip(panels, rows, strict=True):
        channels = named_greys(view, image)
        greys = [*shaded(PORTRAIT(faces, template.triangles)), *channels.values()]
        for panel, grey, title in zip(row, greys, [*titles, *channels], strict=True):
            show(panel, grey, title)
    return png(figure)


def _trio_rows(meshes: SyntheticSet, stream: Stream) -> Iterator[_Row]:
    """The first trio of each emotion's strongest group, and its mean."""
    assert isinstance(stream.faces, SyntheticSet)
    for group in {group.emotion: number for number, group in enumerate(meshes.groups)}.values():
        first = meshes.starts[group]
        titles = [*(meshes.subjects[face] for face in meshes.trios[first])]
        faces = np.r_[meshes.faces[meshes.trios[first]], meshes.face(first)[None]]
        (image,) = stream.images(stream.faces.face(first)[None])
        yield [*titles, f"mean: {meshes.groups[group]}"], faces, image


def _wide_rows(meshes: WideSet, stream: Stream) -> Iterator[_Row]:
    """A real face of each emotion, and three new ones. The image has the weights of the last."""
    count = len(meshes.classes)
    mixed, images = meshes.mixed(0, 0, 3 * count)[0], stream.batch(0, 0, 3 * count)[0]
    for label, emotion in enumerate(meshes.classes):
        real = meshes.emotions.index(emotion)
        faces = np.r_[meshes.faces[real][None], mixed[label::count]]
        yield [meshes.subjects[real], *[f"new: {emotion}"] * 3], faces, images[label - count]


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


def saliency_picture(view: View, image: Floats, saliency: Floats) -> bytes:
    """Show the upward slope of an input, plain and under its (rows, cols) saliency."""
    greys = named_greys(view, image)
    grey = greys.get("elevation", greys.get("normal y"))
    assert grey is not None
    heat = gaussian_filter(saliency, len(saliency) / 64) * image.any(0)
    figure, ((plain, lit),) = picture_grid(1, 2, 1.3)
    figure.set_figheight(1.3)
    figure.subplots_adjust(0, 0, 1, 1, 0)
    show(plain, grey)
    show(lit, grey)
    lit.imshow(
        heat if heat.shape == grey.shape else np.c_[heat[:, ::-1], heat], cmap="inferno", alpha=0.75
    )
    return png(figure)

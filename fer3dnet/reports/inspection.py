"""Pictures of how a scan was understood."""

import numpy as np
from matplotlib.axes import Axes

from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats
from fer3dnet.headmodel.template import Template
from fer3dnet.raster.portrait import PORTRAIT, portrait
from fer3dnet.raster.renderer import CHANNELS, Renderer
from fer3dnet.reports.pictures import picture_grid, png, show

_UNSEEN = (0.15, 0.39, 0.75, 0.45)


def scan_picture(surface: Surface, template: Template, source: str) -> bytes:
    """Show the posed scan with its landmarks, the template on it, and the three channels."""
    figure, (top, bottom) = picture_grid(2, 3, 3.2)
    mesh, title = (
        template_mesh(surface, template),
        f"scan, quality {surface.quality:.2f}; blue is unseen",
    )
    _show_fit(top[0], surface, mesh, f"{title}\nlandmarks {source}")
    registered = portrait(mesh, template.triangles)
    show(top[1], registered, f"registered template, {surface.residual_mm:.2f} mm off")
    show(top[2], np.ones_like(registered), f"its mesh, {surface.folded:.1%} folded")
    top[2].triplot(*_pixels(mesh), template.triangles, linewidth=0.15, color="#2563be")
    (image,) = Renderer().batch(1, lambda _: surface.mesh())
    for panel, channel, name in zip(bottom, image, CHANNELS, strict=True):
        show(panel, channel, name)
    return png(figure)


def fit_picture(surface: Surface, template: Template) -> bytes:
    """Show the scan with its landmarks, beside the registered template."""
    figure, ((left, right),) = picture_grid(1, 2, 1.4)
    mesh = template_mesh(surface, template)
    _show_fit(left, surface, mesh, "scan")
    show(right, portrait(mesh, template.triangles), "template")
    return png(figure)


def _show_fit(panel: Axes, surface: Surface, mesh: Floats, title: str) -> None:
    show(panel, portrait(*surface.mesh()), title)
    centres = ((np.arange(PORTRAIT.size) + 0.5) / PORTRAIT.size - 0.5) * PORTRAIT.field_mm
    places = np.dstack(np.meshgrid(centres, -centres, 0)).reshape(-1, 3)
    unseen = (surface.seen_at(places) < 0.5).reshape(PORTRAIT.size, -1) & PORTRAIT.masks[0]
    panel.imshow(unseen[..., None] * _UNSEEN)
    cols, rows = _pixels(mesh)[:, :68]
    panel.scatter(cols, rows, s=panel.bbox.width / 45, color="#d9261c", linewidths=0)


def _pixels(mesh: Floats) -> Floats:
    """Return the (2, P) column and row of each vertex in a portrait."""
    return (mesh[:, :2] * [1, -1] / PORTRAIT.field_mm + 0.5).T * PORTRAIT.size - 0.5

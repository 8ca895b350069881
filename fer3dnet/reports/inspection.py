"""Pictures of how a scan was understood."""

import numpy as np
from matplotlib.axes import Axes

from fer3dnet.align.register import Registration
from fer3dnet.align.surface import Surface, render_surfaces
from fer3dnet.core.arrays import Floats
from fer3dnet.headmodel.template import Template
from fer3dnet.render.renderer import CHANNELS, Renderer
from fer3dnet.reports.pictures import PORTRAIT, picture_grid, png, shaded, show


def scan_picture(surface: Surface, fit: Registration, template: Template, source: str) -> bytes:
    """Show the posed scan with its landmarks, the template on it, and the three channels."""
    figure, (top, bottom) = picture_grid(2, 3, 3.2)
    _show_fit(top[0], surface, fit, f"scan, quality {surface.quality:.2f}; landmarks {source}")
    (registered,) = shaded(PORTRAIT(fit.vertices[None], template.triangles))
    show(top[1], registered, f"registered template, {fit.residual_mm:.2f} mm off")
    show(top[2], np.ones_like(registered), f"its mesh, {fit.folded:.1%} folded")
    top[2].triplot(*_pixels(fit), template.triangles, linewidth=0.15, color="#2563be")
    (image,) = render_surfaces([surface], Renderer())
    for panel, channel, name in zip(bottom, image, CHANNELS, strict=True):
        show(panel, channel, name)
    return png(figure)


def fit_picture(surface: Surface, fit: Registration, template: Template) -> bytes:
    """Show the scan with its landmarks, beside the registered template."""
    figure, ((left, right),) = picture_grid(1, 2, 1.4)
    _show_fit(left, surface, fit, "scan")
    show(right, shaded(PORTRAIT(fit.vertices[None], template.triangles))[0], "template")
    return png(figure)


def _show_fit(panel: Axes, surface: Surface, fit: Registration, title: str) -> None:
    show(panel, shaded(render_surfaces([surface], PORTRAIT))[0], title)
    cols, rows = _pixels(fit)[:, :68]
    panel.scatter(cols, rows, s=panel.bbox.width / 45, color="#d9261c", linewidths=0)


def _pixels(fit: Registration) -> Floats:
    """Return the (2, P) column and row of each vertex in a portrait."""
    return (fit.vertices[:, :2] * [1, -1] / PORTRAIT.field_mm + 0.5).T * PORTRAIT.size - 0.5

"""The two ways in which a network may see a posed scan."""

from typing import TypeAlias

from fer3dnet.align import maps
from fer3dnet.align.maps import Mapper
from fer3dnet.align.surface import Surface, render_surfaces
from fer3dnet.core.arrays import Floats
from fer3dnet.raster.renderer import CHANNELS, Renderer

View: TypeAlias = Renderer | Mapper


def view_settings(view: View) -> Renderer | maps.MapSettings:
    """Return the `render` settings of a view."""
    return view.settings if isinstance(view, Mapper) else view


def draw_view(view: View, surface: Surface) -> Floats:
    """Return the network's (channels, rows, cols) input for a registered scan."""
    return view(surface) if isinstance(view, Mapper) else render_surfaces([surface], view)[0]


def named_greys(view: View, image: Floats) -> dict[str, Floats]:
    """Return each channel of an input as an (n, n) picture in [0, 1]."""
    greys = maps.as_greys(image) if isinstance(view, Mapper) else image
    return dict(zip(channel_names(view), greys, strict=True))


def channel_names(view: View) -> tuple[str, ...]:
    """Name the channels of a view's images."""
    return tuple(maps.CHANNELS) if isinstance(view, Mapper) else CHANNELS

"""`fer3dnet render`."""

from pathlib import Path

import numpy as np

from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.register import register
from fer3dnet.align.views import View, draw_view, named_greys
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import atomic, write_bytes
from fer3dnet.inference.loading import load_network
from fer3dnet.raster.png import channels_png
from fer3dnet.raster.renderer import Renderer
from fer3dnet.scans.read import find_scans, read_scan
from fer3dnet.workflows.batch import distinct_names, write_each


def render(
    paths: list[Path], out: Path, size: int | None, checkpoint: Path | None, rgb: bool
) -> None:
    """Register each scan and write its picture, then raise an InputError if any was refused."""
    view, landmark_net = _view(size, checkpoint)
    if rgb and not isinstance(view, Renderer):
        raise InputError(
            "its network takes maps, which have too many channels for --rgb", checkpoint
        )
    pictures = {
        file: out / f"{stem}.channels{mark}.png"
        for file, (stem, mark) in distinct_names(find_scans(paths)).items()
    }

    def draw(file: Path) -> None:
        image = draw_view(view, register(read_scan(file), landmark_net))
        greys = np.array(list(named_greys(view, image).values()))
        write_bytes(pictures[file], channels_png(greys, rgb))
        if not isinstance(view, Renderer):
            with atomic(pictures[file].with_suffix(".npy")) as scratch, scratch.open("wb") as out:
                np.save(out, image)

    write_each(draw, list(pictures), "pictures", out)


def _view(size: int | None, checkpoint: Path | None) -> tuple[View, LandmarkNet | None]:
    if not checkpoint:
        return Renderer(size=size) if size else Renderer(), None
    description = load_network(checkpoint, "cpu").description
    view = description.view
    if size and isinstance(view, Renderer):
        view = Renderer(**{**view.model_dump(), "size": size})
    elif size:
        raise InputError("its network takes maps, which have a fixed --size", checkpoint)
    return view, description.landmark_net

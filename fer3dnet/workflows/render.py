"""`fer3dnet render`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fer3dnet.align.colour import frontal_colour
from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.register import register
from fer3dnet.core.errors import InputError
from fer3dnet.core.files import npy_bytes
from fer3dnet.core.parts import build, config_of
from fer3dnet.datasets.registrar import as_cached
from fer3dnet.encoders import Encoder, FrontalImages
from fer3dnet.inference.loading import load_network
from fer3dnet.raster.png import channels_png
from fer3dnet.scans.read import find_scans, read_scan, split_name
from fer3dnet.scans.results import noted
from fer3dnet.workflows.batch import write_each

PAPER_SIZE = 224


def render(
    paths: list[Path],
    out: Path,
    size: int | None,
    checkpoint: Path | None,
    rgb: bool,
    trust: list[str],
) -> None:
    """Register each scan and write its picture, then raise an InputError if any was refused."""
    encoder, landmark_net = _encoder(size, checkpoint, trust)
    is_picture = encoder.file_format == "png"
    if rgb and not is_picture:
        raise InputError(
            "its network's input is no picture of three channels, as --rgb needs", checkpoint
        )
    pictures = {file: out / f"{split_name(file)[0]}.channels.png" for file in find_scans(paths)}
    has_array = not is_picture or encoder.uses_reference

    def draw(file: Path, origin: dict[str, str]) -> list[bytes]:
        scan = read_scan(file, texture=encoder.uses_colour)
        face = as_cached(register(scan, landmark_net))
        encoded = encoder.encode(replace(face, colour=frontal_colour(scan, face)))
        picture = noted(channels_png(np.array([*encoder.preview(encoded).values()]), rgb), origin)
        return [picture, npy_bytes(encoder.model_input(encoded))] if has_array else [picture]

    write_each("render", draw, pictures, [".png", ".npy"] if has_array else [".png"], out)


def _encoder(
    size: int | None, checkpoint: Path | None, trust: list[str]
) -> tuple[Encoder, LandmarkNet | None]:
    if not checkpoint:
        return FrontalImages(size=size or PAPER_SIZE), None
    recogniser = load_network(checkpoint, "cpu", trust)
    encoder = recogniser.encoder
    if size and not encoder.layout.is_rendered:
        raise InputError("its network's input has a fixed --size", checkpoint)
    resized = build(config_of(encoder) | {"size": size}, "render") if size else encoder
    return resized, recogniser.landmark_net

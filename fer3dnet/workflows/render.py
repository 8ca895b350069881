"""`fer3dnet render`."""

import logging
from collections import Counter
from pathlib import Path

from fer3dnet.align.pose import align_scan
from fer3dnet.align.surface import render_surfaces
from fer3dnet.core.errors import InputError, attempt, raise_any
from fer3dnet.core.files import write_bytes
from fer3dnet.core.threads import thread_map
from fer3dnet.render.png import channels_png
from fer3dnet.render.renderer import Renderer
from fer3dnet.scans.read import find_scans, read_scan, split_name

log = logging.getLogger(__name__)


def render(
    paths: list[Path], out: Path, size: int | None, checkpoint: Path | None, rgb: bool
) -> None:
    """Align each scan and write its picture, then raise an InputError if any was refused."""
    renderer, anchors = Renderer(), None
    if checkpoint:
        from fer3dnet.inference.recogniser import load_model  # Imports torch.

        description = load_model(checkpoint, "cpu").description
        renderer, anchors = description.renderer, description.anchors
    if size:
        renderer = Renderer(**{**renderer.model_dump(), "size": size})
    pictures = _picture_paths(find_scans(paths), out)

    def draw(file: Path) -> None:
        (image,) = render_surfaces([align_scan(read_scan(file), anchors)], renderer)
        write_bytes(pictures[file], channels_png(image, rgb))

    results = thread_map(lambda file: attempt(draw, file), list(pictures), "Rendering")
    failures = [result for result in results if isinstance(result, InputError)]
    if len(failures) < len(pictures):
        log.info("Wrote %d of %d pictures to %s", len(pictures) - len(failures), len(pictures), out)
    raise_any(failures, len(pictures))


def _picture_paths(files: list[Path], out: Path) -> dict[Path, Path]:
    """Name each picture after its scan, such that it replaces no other picture and no texture."""
    taken: Counter[str] = Counter()
    paths = {}
    for file in files:
        stem = split_name(file)[0]
        taken[stem.lower()] += 1
        number = f"-{taken[stem.lower()]}" if taken[stem.lower()] > 1 else ""
        paths[file] = out / f"{stem}.channels{number}.png"
    return paths

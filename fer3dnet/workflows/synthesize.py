"""`fer3dnet synthesize`."""

import copy
import logging
import shutil
from itertools import chain

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_csv, write_json
from fer3dnet.core.parts import TARGET, target_of
from fer3dnet.core.progress import progress
from fer3dnet.encoders import Vertices
from fer3dnet.training.faces import SyntheticFaces
from fer3dnet.workflows.experiment import Experiment, built_encoder
from fer3dnet.workflows.settings import SynthesizeSettings
from fer3dnet.workflows.shards import Shards

log = logging.getLogger(__name__)


def synthesize(settings: SynthesizeSettings) -> None:
    """Export the faces that `train` would use. Run again, it writes the shards that are missing."""
    lacks_meshes = (
        settings.output.format == "mesh" and not built_encoder(settings).layout.is_rendered
    )
    experiment = Experiment(_of_meshes(settings) if lacks_meshes else settings)
    data = experiment.data
    split, folder = data.split, experiment.folder(data, settings)
    with folder.claimed():
        exports = _exports(data.train_dataset, settings)
        shards = [(each, name) for each in exports for name in each.numbers]
        missing = [(each, name) for each, name in shards if not (folder.path / name).exists()]
        size = sum(each.estimated_bytes() for each in exports)
        needed, free = size * len(missing) / len(shards), shutil.disk_usage(folder.path).free
        log.info(
            "%s faces take about %s MB in %d shards, of which %d are still to write",
            f"{sum(len(each.faces) for each in exports):,}", f"{size / 1e6:,.0f}",
            len(shards), len(missing),
        )  # fmt: skip
        if needed > free:
            raise InputError(f"its disk has only {free / 1e6:,.0f} MB free", folder.path)
        write_json(folder.path / "split.json", split.model_dump())
        for each, name in progress("Writing shards", len(missing), missing):
            each.write(folder.path, name)
        rows = chain.from_iterable(each.manifest(folder.path) for each in exports)
        first = next(rows)
        values = ([row[name] for name in first] for row in chain([first], rows))
        write_csv(folder.path / "manifest.csv", chain([list(first)], values))
    log.info("Wrote %s", folder.path)


def _of_meshes(settings: SynthesizeSettings) -> SynthesizeSettings:
    """Mix the template's vertices, and add no sensor's faults to them."""
    size = {name: settings.render[name] for name in settings.render.keys() & {"vertices"}}
    render = {TARGET: target_of(Vertices), **size}
    return settings.model_copy(update={"render": render, "transforms": None})


def _exports(faces: SyntheticFaces, settings: SynthesizeSettings) -> list[Shards]:
    """Return all of a finite mixer's faces, or else as many as asked for or as training takes."""
    output = settings.output
    form = output.shard_size, output.format or faces.encoder.file_format
    if (finite := faces.finite_mixer()) and not output.count:
        parts = {"train": finite, "test-shares-subjects": faces.held_out}
        return [
            Shards(faces.listing(mixer, transformed=True), mixer.facts, name, *form)
            for name, mixer in parts.items()
            if mixer
        ]
    drawn, steps = (
        copy.copy(faces),
        max(settings.trainer["max_steps"], settings.training.epoch_steps),
    )
    drawn.length = output.count or steps * settings.training.batch_size
    return [Shards(drawn, lambda _: {}, "train", *form)]

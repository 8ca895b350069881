"""`fer3dnet synthesize`."""

import logging
import shutil
from itertools import chain

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import write_csv, write_json
from fer3dnet.core.threads import thread_map
from fer3dnet.raster.renderer import Renderer
from fer3dnet.synthesis.shards import Shards
from fer3dnet.synthesis.synthetic import SyntheticSet
from fer3dnet.workflows.faces import training_faces
from fer3dnet.workflows.prepare import checked_splits, run_folder
from fer3dnet.workflows.sets import Sets
from fer3dnet.workflows.settings import SynthesizeSettings

log = logging.getLogger(__name__)


def synthesize(settings: SynthesizeSettings) -> None:
    """Export the faces that `train` would use. Run again, it writes the shards that are missing."""
    sets = Sets(settings)
    split, *others = checked_splits(sets, settings)
    if others:
        raise InputError(f"the protocol has {1 + len(others)} splits; choose one with split.only=N")
    folder = run_folder(sets, [split], settings)
    with folder.claimed():
        training = training_faces(sets.data.of_subjects(split.train).records, settings, sets.cache)
        assert isinstance(training.meshes, SyntheticSet)
        assert isinstance(training.view, Renderer)
        parts = {"train": training.meshes}
        if settings.split.kind == "synthetic":
            both = parts["train"].divided(settings.split.train, settings.split.seed)
            parts = dict(zip(("train", "test-shares-subjects"), both, strict=True))
        renderer = training.view if settings.output.format == "png" else None
        exports = [
            Shards(faces, name, settings.output.shard_size, renderer)
            for name, faces in parts.items()
        ]
        shards = [(each, name) for each in exports for name in each.trios]
        missing = [(each, name) for each, name in shards if not (folder.path / name).exists()]
        size = sum(each.estimated_bytes() for each in exports)
        needed, free = size * len(missing) / len(shards), shutil.disk_usage(folder.path).free
        log.info(
            "%s faces take about %s MB in %d shards, of which %d are still to write",
            f"{sum(map(len, parts.values())):,}", f"{size / 1e6:,.0f}", len(shards), len(missing),
        )  # fmt: skip
        if needed > free:
            raise InputError(f"its disk has only {free / 1e6:,.0f} MB free", folder.path)
        write_json(folder.path / "split.json", split.model_dump())
        thread_map(lambda pair: pair[0].write(folder.path, pair[1]), missing, "Writing shards")
        rows = chain.from_iterable(each.manifest() for each in exports)
        header = list(next(exports[0].manifest()))
        write_csv(
            folder.path / "manifest.csv", chain([header], (list(row.values()) for row in rows))
        )
    log.info("Wrote %s", folder.path)

"""The maps of scans, cached by their content."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fer3dnet.align.maps import Mapper
from fer3dnet.align.register import Registration, register
from fer3dnet.align.rescan import rescanned
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.errors import blaming
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.prepare import Prepared, prepare_each, restored, surface_reader
from fer3dnet.datasets.records import Record
from fer3dnet.headmodel.face import embedded_anchors

# Part of the rescans' cache key; raise it when they change.
RESCAN_VERSION = 1


@dataclass(frozen=True, eq=False)
class MappedFace:
    """A training scan.

    Attributes:
        vertices: (P, 3) mm, the registered template.
        maps: (channels, rows, cols).
        faults: (rescans, channels, rows, cols) how each simulated rescan changed the maps.
    """

    vertices: Floats
    maps: Floats
    faults: Floats


def mapped_faces(records: Sequence[Record], mapper: Mapper, cache: Cache) -> Prepared[MappedFace]:
    """Map training scans without their landmark files, as evaluated scans will be."""
    read = surface_reader(embedded_anchors(), False, cache)

    def face(record: Record) -> MappedFace:
        surface = read(record)
        entry = _fitted(surface, mapper, cache)
        with blaming(record.path):
            restored(Registration, entry).checked()
        faults = np.empty((mapper.settings.rescans, *mapper.settings.shape), np.float32)
        for take, fault in enumerate(faults):
            fault[:] = _rescanned(surface, entry["vertices"], take, mapper, cache) - entry["maps"]
        return MappedFace(entry["vertices"], entry["maps"], faults)

    return prepare_each(face, records, "Registering scans")


def surface_maps(surfaces: Sequence[Surface], mapper: Mapper, cache: Cache) -> Floats:
    """Return the (n, channels, rows, cols) maps of posed scans, however poorly they are fitted."""
    return np.array(
        thread_map(
            lambda surface: _fitted(surface, mapper, cache)["maps"], surfaces, "Mapping scans"
        )
    )


def _fitted(surface: Surface, mapper: Mapper, cache: Cache) -> Mapping[str, Array]:
    def compute() -> dict[str, Array]:
        fit = register(surface, mapper.template, network=mapper.landmark_net)
        return {**vars(fit), "maps": mapper.draw(surface, fit.vertices)}

    return cache.arrays("maps", [mapper.digest, surface.depth], compute)


def _rescanned(
    surface: Surface, vertices: Floats, take: int, mapper: Mapper, cache: Cache
) -> Floats:
    def compute() -> dict[str, Array]:
        rng = np.random.default_rng([int(digest(surface.depth), 16), take])
        return {"maps": mapper(rescanned(surface, vertices[:68], rng))}

    key = [RESCAN_VERSION, mapper.digest, surface.depth, take]
    return cache.arrays("rescans", key, compute)["maps"]

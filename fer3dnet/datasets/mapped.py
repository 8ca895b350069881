"""The maps of training scans, and how simulated rescans change them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.maps import Mapper
from fer3dnet.align.rescan import rescanned
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.cache import digest
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.datasets.prepare import Prepared, Registrar, prepare_each
from fer3dnet.datasets.records import Record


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


def mapped_faces(
    records: Sequence[Record], mapper: Mapper, registrar: Registrar
) -> Prepared[MappedFace]:
    """Register and map training scans."""
    settings = [
        code_fingerprint(__name__),
        registrar.fingerprint,
        mapper.settings.size,
        digest(mapper.template.vertices),
    ]

    def maps_of_rescan(surface: Surface, content: str, take: int) -> Floats:
        def compute() -> dict[str, Array]:
            rng = np.random.default_rng([int(content, 16), take])
            return {"maps": mapper(rescanned(surface, registrar.network, rng))}

        return registrar.cache.arrays(
            "rescans", [*settings, surface.depth, content, take], compute
        )["maps"]

    def face(record: Record) -> MappedFace:
        surface, content = registrar.for_training(record), registrar.cache.file_digest(record.path)
        maps = mapper(surface)
        faults = np.empty((mapper.settings.rescans, *maps.shape), np.float32)
        for take, fault in enumerate(faults):
            fault[:] = maps_of_rescan(surface, content, take) - maps
        return MappedFace(template_mesh(surface, mapper.template), maps, faults)

    return prepare_each(face, records)

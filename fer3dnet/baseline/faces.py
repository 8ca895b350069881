"""A dataset's scans as the baseline sees them."""

from collections.abc import Mapping, Sequence

import numpy as np

from fer3dnet.baseline.cascade import Cascade, train_cascade
from fer3dnet.baseline.descriptors import DESCRIPTOR_VERSION, THE_49, Describer, Face
from fer3dnet.baseline.photograph import frontal_photograph
from fer3dnet.core.arrays import Array
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.prepare import Prepared, prepare_each, registered_faces, surface_reader
from fer3dnet.datasets.records import Record
from fer3dnet.headmodel.face import embedded_anchors
from fer3dnet.headmodel.template import build_template
from fer3dnet.scans.read import read_scan

TEMPLATE_VERTICES = 4000


def read_faces(records: Sequence[Record], textures: bool, cache: Cache) -> Prepared[Face]:
    """Pose each scan from its geometry alone and, if wanted, project its texture."""
    read = surface_reader(embedded_anchors(), False, cache)

    def face(record: Record) -> Face:
        surface = read(record)
        if not textures:
            return Face(surface, None)
        return Face(surface, frontal_photograph(read_scan(record.path, texture=True), surface))

    return prepare_each(face, records, "Reading scans")


def learnt_cascade(faces: Mapping[Record, Face], cache: Cache) -> Cascade:
    """Train iPar-CLR on textured faces, at the landmarks of the template registered to each."""
    registered = registered_faces(list(faces), build_template(TEMPLATE_VERTICES), cache)
    if len(registered.records) < 2:
        raise InputError(
            "too few textured scans to train iPar-CLR; use baseline.landmarks=geometric"
        )
    photographs = np.array([faces[record].photograph for record in registered.records])
    shapes = np.array([fit.vertices[THE_49, :2] for fit in registered.items])
    key = [DESCRIPTOR_VERSION, photographs, shapes]
    return Cascade(
        **cache.arrays("cascades", key, lambda: vars(train_cascade(photographs, shapes)))
    )


def described(
    faces: Sequence[Face], describer: Describer, cache: Cache
) -> list[Mapping[str, Array]]:
    """Return the landmarks and descriptors of each face."""

    def describe(face: Face) -> Mapping[str, Array]:
        key = [describer.digest, face.surface.depth, face.photograph]
        return cache.arrays("descriptors", key, lambda: describer(face))

    return thread_map(describe, faces, "Describing scans")

"""A dataset's scans as the baseline sees them."""

from collections.abc import Mapping, Sequence

import numpy as np

from fer3dnet.align.landmark_net import LandmarkNet, load_landmark_net
from fer3dnet.baseline.cascade import Cascade, train_cascade
from fer3dnet.baseline.descriptors import THE_49, Describer, Face
from fer3dnet.baseline.photograph import frontal_photograph
from fer3dnet.core.arrays import Array
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.mesh import transformed
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.registrar import Prepared, Registrar, prepare_each
from fer3dnet.headmodel.face import face_model


def read_faces(
    records: Sequence[Record], textures: bool, cache: Cache, network: LandmarkNet | None = None
) -> Prepared[Face]:
    """Register each scan from its geometry alone and, if wanted, project its texture."""
    read = Registrar(network or load_landmark_net(), cache)

    def face(record: Record) -> Face:
        surface = read(record)
        if not textures:
            return Face(surface, None)
        return Face(surface, frontal_photograph(record.read(texture=True), surface))

    return prepare_each(face, records, "Reading scans")


def learnt_cascade(faces: Mapping[Record, Face], cache: Cache) -> Cascade:
    """Train iPar-CLR on textured faces, at the landmarks of the template registered to each."""
    registrar = Registrar(load_landmark_net(), cache, "guide")
    registered = prepare_each(registrar.for_training, list(faces))
    if len(registered.records) < 2:
        raise InputError(
            "too few textured scans to train iPar-CLR; use baseline.landmarks=geometric"
        )
    photographs = np.array([faces[record].photograph for record in registered.records])
    marks = face_model().landmarks[THE_49]
    # The photographs were posed without the landmark files, and so a little otherwise.
    shapes = np.array(
        [
            transformed(
                fit.fitted[marks], np.linalg.solve(faces[record].surface.placement, fit.placement)
            )
            for record, fit in zip(registered.records, registered.items, strict=True)
        ],
        np.float32,
    )[..., :2]
    key = [code_fingerprint(train_cascade.__module__), photographs, shapes]
    return Cascade(
        **cache.arrays("cascades", key, lambda: vars(train_cascade(photographs, shapes)))
    )


def described(
    faces: Sequence[Face], describer: Describer, cache: Cache
) -> list[Mapping[str, Array]]:
    """Return the landmarks and descriptors of each face."""

    def describe(face: Face) -> Mapping[str, Array]:
        key = [describer.fingerprint, face.surface.depth, face.surface.fitted, face.photograph]
        return cache.arrays("descriptors", key, lambda: describer(face))

    return thread_map(describe, faces, "Describing scans")

"""From the training subjects' scans to a stream of synthetic faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fer3dnet.align.landmark_net import SHIPPED_WEIGHTS, load_landmark_net
from fer3dnet.align.maps import Mapper, MapSettings
from fer3dnet.align.views import View
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.mapped import mapped_faces
from fer3dnet.datasets.prepare import Prepared, registered_faces
from fer3dnet.datasets.records import Record
from fer3dnet.headmodel.template import Template, build_template
from fer3dnet.synthesis.streams import FaceSet, MappedStream, RenderedStream, Stream, flat_maps
from fer3dnet.synthesis.synthetic import Group, TrioSettings, mixable_groups, synthesise
from fer3dnet.synthesis.wide import MAP_REGION_MM, WideSet
from fer3dnet.workflows.settings import TrainSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingFaces:
    """The synthetic faces as meshes and as the network's images, and the scans that failed."""

    meshes: FaceSet
    stream: Stream
    template: Template
    view: View
    failures: list[InputError]


def training_faces(
    records: Sequence[Record], settings: TrainSettings, cache: Cache
) -> TrainingFaces:
    """Register the scans, and set up their mixing."""
    template, render = build_template(settings.synthesis.vertices), settings.render
    weights = settings.landmark_weights or SHIPPED_WEIGHTS
    if not isinstance(render, MapSettings):
        registered = registered_faces(records, template, cache, weights)
        meshes = _mixable(registered, template, settings, cache)
        rendered = RenderedStream(meshes, template.triangles, render)
        return TrainingFaces(meshes, rendered, template, render, registered.failures)

    mapper = Mapper(render, template, load_landmark_net(weights))
    mapped = mapped_faces(records, mapper, cache)
    meshes = _mixable(mapped, template, settings, cache)
    maps = replace(meshes, faces=flat_maps(np.array([face.maps for face in mapped.items])))
    if isinstance(maps, WideSet):
        maps = replace(maps, places=mapper.places.reshape(-1, 2), region_mm=MAP_REGION_MM)
    faults = flat_maps(np.concatenate([face.faults for face in mapped.items]))
    stream = MappedStream(maps, faults, mapper)
    return TrainingFaces(meshes, stream, template, mapper, mapped.failures)


def subjects_and_groups(records: Sequence[Record]) -> tuple[list[str], list[Group]]:
    """Say who each scan shows, and in which expression."""
    return [str(r.subject) for r in records], [Group(r.emotion, r.level) for r in records]


def _mixable(
    prepared: Prepared[Any], template: Template, settings: TrainSettings, cache: Cache
) -> FaceSet:
    if not prepared.records:
        raise InputError(f"none of the {len(prepared.failures)} training scans can be used")
    vertices = np.array([face.vertices for face in prepared.items])
    subjects, groups = subjects_and_groups(prepared.records)
    source = f"{len(vertices):,} scans of {len(set(subjects))} training subjects"
    if isinstance(settings.synthesis, TrioSettings):
        trios = synthesise(template, vertices, subjects, groups, settings.synthesis, cache)
        log.info("%s trios in %d groups, from %s", f"{len(trios):,}", len(trios.groups), source)
        return trios
    mixable_groups(subjects, groups)  # For its errors.
    log.info("Mixing new faces from %s", source)
    emotions = tuple(group.emotion for group in groups)
    places = template.vertices[:, :2]
    return WideSet(vertices, places, tuple(subjects), emotions, settings.synthesis)

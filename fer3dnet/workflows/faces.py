"""From the training subjects' scans to a stream of synthetic faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.landmark_net import SHIPPED_WEIGHTS, LandmarkNet, load_landmark_net
from fer3dnet.align.maps import Mapper, MapSettings
from fer3dnet.align.views import View
from fer3dnet.core.arrays import Floats
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.mapped import mapped_faces
from fer3dnet.datasets.prepare import Registrar, prepare_each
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
    landmark_net: LandmarkNet
    failures: list[InputError]


def training_faces(
    records: Sequence[Record], settings: TrainSettings, cache: Cache
) -> TrainingFaces:
    """Register the scans, and set up their mixing."""
    template, render = build_template(settings.synthesis.vertices), settings.render
    network = load_landmark_net(settings.landmark_weights or SHIPPED_WEIGHTS)
    if not isinstance(render, MapSettings):
        registrar = Registrar(network, cache, "guide")
        fits = prepare_each(lambda r: template_mesh(registrar.for_training(r), template), records)
        meshes = _mixable(fits.records, fits.items, template, settings, cache)
        rendered = RenderedStream(meshes, template.triangles, render)
        return TrainingFaces(meshes, rendered, template, render, network, fits.failures)

    # Maps are drawn without landmark files, as those of evaluated scans will be.
    mapper = Mapper(render, template)
    mapped = mapped_faces(records, mapper, Registrar(network, cache))
    meshes = _mixable(
        mapped.records, [face.vertices for face in mapped.items], template, settings, cache
    )
    maps = replace(meshes, faces=flat_maps(np.array([face.maps for face in mapped.items])))
    if isinstance(maps, WideSet):
        maps = replace(maps, places=mapper.places.reshape(-1, 2), region_mm=MAP_REGION_MM)
    faults = flat_maps(np.concatenate([face.faults for face in mapped.items]))
    stream = MappedStream(maps, faults, mapper)
    return TrainingFaces(meshes, stream, template, mapper, network, mapped.failures)


def subjects_and_groups(records: Sequence[Record]) -> tuple[list[str], list[Group]]:
    """Say who each scan shows, and in which expression."""
    return [str(r.subject) for r in records], [Group(r.emotion, r.level) for r in records]


def _mixable(
    records: Sequence[Record],
    meshes: Sequence[Floats],
    template: Template,
    settings: TrainSettings,
    cache: Cache,
) -> FaceSet:
    if not records:
        raise InputError("none of the training scans can be used")
    vertices = np.array(meshes)
    subjects, groups = subjects_and_groups(records)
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

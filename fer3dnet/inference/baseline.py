"""A trained baseline, and its place in a checkpoint."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fer3dnet.align.landmark_net import LandmarkNet, stored_landmark_net
from fer3dnet.align.surface import Surface
from fer3dnet.baseline.cascade import Cascade
from fer3dnet.baseline.corpus import Classifier, Machine
from fer3dnet.baseline.descriptors import Describer, Face
from fer3dnet.baseline.fusion import Method, needs_texture
from fer3dnet.baseline.photograph import frontal_photograph
from fer3dnet.baseline.svm import Svm, Tuning
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.errors import InputError
from fer3dnet.inference.predictor import Predictor
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.scans.scan import Scan
from fer3dnet.training.checkpoint import (
    BASELINE,
    FORMAT_VERSION,
    SECTION,
    WEIGHT_PREFIX,
    WEIGHTS,
    as_arrays,
    as_tensors,
    trained_network,
    write_checkpoint,
)

Described = Mapping[str, Array]

log = logging.getLogger(__name__)


class Baseline(Predictor[Described]):
    """Recognises emotions as Li et al. do, and perhaps with a network's help."""

    def __init__(
        self,
        classes: tuple[str, ...],
        landmark_net: LandmarkNet,
        describer: Describer,
        classifier: Classifier,
        network: Recogniser | None,
        provenance: dict[str, Any],
    ) -> None:
        textures = bool(describer.cascade) or needs_texture(classifier.method.descriptors)
        if network and network.textures and not textures:
            raise InputError("baseline.network looks at colour, so the baseline must read it too")
        super().__init__(classes, landmark_net, provenance, textures)
        self.describer, self.classifier, self.network = describer, classifier, network

    def input_of(
        self, scan: Scan, surface: Surface, reference: Described | None = None
    ) -> Described:
        """Return a registered scan's descriptors, and the network's `image` of it."""
        found = self.describer(Face(surface, frontal_photograph(scan, surface)))
        return found | ({"image": self.network.input_of(scan, surface)} if self.network else {})

    def classify(self, inputs: Sequence[Described]) -> Floats:
        """Return the (n, classes) probabilities. Scans without texture are judged by shape."""
        if lacking := self.textures * sum("sift" not in each for each in inputs):
            log.warning(
                "%d of %d scans have no texture, and are judged by shape", lacking, len(inputs)
            )
        helped = self.network.classify([d["image"] for d in inputs]) if self.network else None
        return self.classifier.probabilities(inputs, len(self.classes), helped)

    def save(self, path: Path) -> None:
        """Write a checkpoint of tensors and plain values."""
        classifier, cascade, network = self.classifier, self.describer.cascade, self.network
        stored = {
            "descriptors": list(classifier.method.descriptors),
            "fusion": classifier.method.fusion,
            "temperatures": classifier.temperatures.tolist(),
            "cascade": cascade and as_tensors(cascade),
            "landmark_net": self.landmark_net.state_dict(),
            "vectors": {name: torch.tensor(rows) for name, rows in classifier.vectors.items()},
            "machines": {
                "+".join(joined): [as_tensors(each.svm), asdict(each.tuning), each.rows.tolist()]
                for joined, each in classifier.machines.items()
            },
            "network": network
            and {
                SECTION: network.description.plain(),
                WEIGHTS: network.model.state_dict(prefix=WEIGHT_PREFIX),
            },
        }
        section = {
            "format_version": FORMAT_VERSION,
            "classes": list(self.classes),
            "provenance": self.provenance,
            BASELINE: stored,
        }
        write_checkpoint(path, {SECTION: section})


def stored_baseline(
    content: dict[str, Any], device: torch.device, trust: Collection[str]
) -> Baseline:
    """Rebuild a baseline from a checkpoint's content."""
    section = content[SECTION]
    stored = section[BASELINE]
    cascade = stored["cascade"] and Cascade(**as_arrays(stored["cascade"]))
    machines = {
        tuple(name.split("+")): Machine(Svm(**as_arrays(svm)), Tuning(**tuning), np.array(rows))
        for name, (svm, tuning, rows) in stored["machines"].items()
    }
    method = Method(tuple(stored["descriptors"]), stored["fusion"])
    vectors: Any = as_arrays(stored["vectors"])
    return Baseline(
        tuple(section["classes"]),
        stored_landmark_net(stored["landmark_net"]),
        Describer(cascade),
        Classifier(method, machines, vectors, np.array(stored["temperatures"])),
        stored["network"] and Recogniser(*trained_network(stored["network"], trust), device),
        section["provenance"],
    )

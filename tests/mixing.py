"""Made-up training faces, for mixers and transforms."""

from types import SimpleNamespace

import numpy as np
import torch

from fer3dnet.core.cache import Cache
from fer3dnet.core.draws import Draws
from fer3dnet.core.emotions import classes_among
from fer3dnet.core.faces import Layout, TrainingFaces


def training_faces(values, labels, subjects, levels=None, places=None, meshes=None):
    classes, count = classes_among(labels), len(labels)
    return TrainingFaces(
        torch.tensor(values, dtype=torch.float32),
        np.array([classes.index(label) for label in labels]),
        tuple(subjects),
        tuple(levels or [None] * count),
        tuple(map(str, range(count))),
        classes,
        Layout(places, region_mm=12),
        SimpleNamespace(cache=Cache(), meshes=lambda: (meshes, None)),
    )


def fitted(part, faces):
    part.fit(faces)
    return part


def mixed(mixer, count, first=0, seed=0):
    """Return the arrays of a stretch of a fitted mixer's faces, whose classes take turns."""
    random = Draws(seed, np.arange(first, first + count), torch.device("cpu"))
    labels = random.tensor(random.index % len(mixer.faces.classes))
    batch = mixer({"label": labels, "random": random})
    return SimpleNamespace(**{key: batch[key].numpy() for key in ("input", "label", "sources")})

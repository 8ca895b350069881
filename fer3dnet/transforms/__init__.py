"""Augmentations of mixed faces.

A transform is any callable that takes a `Batch` and returns it, with its `input` changed in place
or replaced. If it has a method `fit`, that is first given the `TrainingFaces`.
"""

from collections.abc import Callable

from fer3dnet.core.faces import Batch
from fer3dnet.transforms.lighting import Lighting
from fer3dnet.transforms.noise import Noise
from fer3dnet.transforms.sensor import SensorFaults

Transform = Callable[[Batch], Batch]

__all__ = ["Lighting", "Noise", "SensorFaults", "Transform"]

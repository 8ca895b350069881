"""Mixing each face together with the same person's neutral scan."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fer3dnet.core.blending import weighted_sums
from fer3dnet.core.draws import Draws
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.synthesis.mixer import Mixer

# A reference from another day has a resting expression of its own: a little of this many of the
# training expressions, each with this standard deviation against the full one.
RESTING_TERMS, RESTING_STD = 3, 0.05
# Often enough that the network learns both uses.
PRESENT = 0.6


class WithReferences:
    """Has any linear mixer mix (face, neutral) pairs, by stacking their channels.

    A new face's reference then has the same identity. It returns 2B samples, the faces and then
    their references, so that the transforms give each its own sensor faults and noise.
    """

    def __init__(self, mixer: Mixer, references: Tensor) -> None:
        """The (N, channels, *grid) `references` belong to the training faces, in their order."""
        self.mixer, self.references = mixer, references

    def fit(self, faces: TrainingFaces) -> None:
        """Fit the mixer to the pairs."""
        references = self.references.to(faces.values.device)
        self.mixer.fit(replace(faces, values=torch.cat([faces.values, references], 1)))
        self._expressions = faces.values - references

    def __call__(self, batch: Batch) -> Batch:
        """Mix the pairs, and part them."""
        batch = self.mixer(batch)
        random, (faces, references) = batch["random"], batch["input"].chunk(2, 1)
        rows, weights = (
            random.integers(len(self._expressions), RESTING_TERMS),
            random.normal(RESTING_TERMS),
        )
        references = references + weighted_sums(self._expressions, rows, RESTING_STD * weights)
        return batch | {
            "input": torch.cat([faces, references]),
            "label": batch["label"].repeat(2),
            "random": Draws(random.seed, np.r_[random.index, ~random.index], random.device, 1),
        }

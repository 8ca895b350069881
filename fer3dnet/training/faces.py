"""The dataset of synthetic faces."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from fer3dnet.core.arrays import Indices
from fer3dnet.core.draws import Draws
from fer3dnet.core.errors import InputError
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.models.standardiser import Standardiser
from fer3dnet.synthesis.mixer import FiniteMixer, Mixer
from fer3dnet.training.reference import PRESENT, WithReferences
from fer3dnet.transforms import Transform

Sample = dict[str, Tensor]

# On a CPU, a batch is made in pieces that stay in the processor's cache from step to step.
_PIECE_BYTES = 2**22


class SyntheticFaces(Dataset[Sample]):
    """Mixes, transforms and encodes new faces. `faces[n]` is {"input": ..., "label": ...}.

    The classes take turns, and sample n depends only on the seed and n. Nothing is stored.

    Attributes:
        real: The training subjects' faces.
        mixer: A fitted copy of the one given. So are the `transforms`.
        held_out: With `holdout`, the mixer of the faces that are kept out of this set.
        standardiser: The last step. It changes nothing until it is fitted.
    """

    def __init__(
        self,
        real: TrainingFaces,
        encoder: Encoder,
        mixer: Mixer,
        transforms: Sequence[Transform] = (),
        *,
        length: int,
        seed: int = 0,
        references: Tensor | None = None,
        holdout: tuple[float, int] | None = None,
    ) -> None:
        """Fit the parts.

        Args:
            real: The faces to mix, as `encoder` drew their fields.
            encoder: What finishes the mixed fields.
            mixer: What mixes them.
            transforms: What then changes them, in order.
            length: The number of faces in an epoch.
            seed: Chooses the faces.
            references: The fields of each real face's neutral scan, if the encoder takes one.
            holdout: The share of a finite mixer's faces to use, and the seed that deals them.
        """
        self.encoder, self.length, self.seed, self._first = encoder, length, seed, 0
        self.standardiser = Standardiser(encoder.input_shape, encoder.uses_reference)
        self._given = mixer if references is None else WithReferences(mixer, references), transforms
        self._holdout = holdout
        self._fit(real)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Sample:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Sample]:
        """Make a loader's whole batch at once."""
        batch = self.batch(self._first + np.array([range(self.length)[at] for at in indices]))
        pairs = zip(batch["input"], batch["label"], strict=True)
        return [{"input": face, "label": label} for face, label in pairs]

    def set_epoch(self, epoch: int) -> None:
        """Move on to faces that no other epoch has."""
        self._first = epoch * self.length

    def batch(self, indices: Indices, standardised: bool = True) -> Sample:
        """Return the (B, *input_shape) `input` and (B,) `label` of any samples, and `sources`."""
        values, count = self.real.values, len(indices)
        on_cpu = values.device.type == "cpu" and not self.real.layout.is_rendered
        step = math.ceil(_PIECE_BYTES / values[0].nbytes) if on_cpu else count
        shape, pieces = (count, *self.encoder.input_shape), []
        # NumPy asks for huge pages, which are far quicker to touch for the first time.
        inputs = (
            torch.from_numpy(np.empty(shape, np.float32)) if on_cpu else values.new_empty(shape)
        )
        for first in range(0, count, step):
            pieces.append(piece := self._finished(indices[first : first + step]))
            made = piece.pop("input")
            inputs[first : first + step] = self.standardiser(made) if standardised else made
        return {"input": inputs} | {key: torch.cat([p[key] for p in pieces]) for key in pieces[0]}

    def mixed(self, indices: Indices) -> Batch:
        """Return some samples as the mixer leaves them."""
        random = Draws(self.seed, indices, self.real.values.device)
        return self.mixer(
            {"label": random.tensor(indices % len(self.real.classes)), "random": random}
        )

    def finite_mixer(self) -> FiniteMixer | None:
        """Return the mixer if it has a fixed list of faces."""
        return self.mixer if isinstance(self.mixer, FiniteMixer) else None

    def listing(self, mixer: FiniteMixer, transformed: bool) -> Self:
        """Return the set in which sample n is face n of a finite mixer's list."""
        listed = copy.copy(self)
        listed.mixer, listed.length = mixer.listed, len(mixer.labels)
        listed.transforms = self.transforms if transformed else []
        return listed

    def to(self, device: torch.device) -> Self:
        """Return the same set, made on a device. The real faces stay there."""
        if device == self.real.values.device:
            return self
        moved = copy.copy(self)
        moved.standardiser = copy.deepcopy(self.standardiser).to(device)
        moved._fit(replace(self.real, values=self.real.values.to(device)))
        return moved

    def _fit(self, real: TrainingFaces) -> None:
        mixer, self.transforms = copy.deepcopy(self._given)
        with _seeded(self.seed, real.values.device):
            for step in (mixer, *self.transforms):
                if hasattr(step, "fit"):
                    step.fit(real)
        self.real, self.held_out = real, None
        self.mixer: Callable[[Batch], Batch] = mixer
        if self._holdout:
            if not (finite := self.finite_mixer()):
                raise InputError("split=synthetic divides a list of trios; give recipe=paper")
            self.mixer, self.held_out = finite.divided(*self._holdout)

    def _finished(self, indices: Indices) -> Sample:
        count, device = len(indices), self.real.values.device
        with _seeded(hash((self.seed, int(indices[0]))), device):
            batch = self.mixed(indices)
            for transform in self.transforms:
                batch = transform(batch)
        inputs = self.encoder.finish(batch["input"])
        if self.encoder.uses_reference:
            share = PRESENT if len(inputs) > count else 0
            present = Draws(self.seed, indices, device, 2).uniform() < share
            inputs = self.encoder.joined(inputs[:count], inputs[-count:], present.float())
        sources = {"sources": batch["sources"]} if "sources" in batch else {}
        return {"input": inputs, "label": batch["label"][:count], **sources}


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make parts that draw from torch's own generator repeatable, and leave dropout's alone."""
    gpus = [device.index or 0] if device.type == "cuda" and torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[n] for n in gpus),
        ):
            generator.manual_seed(seed)
        yield

"""The interface of an encoder."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.cache import digest
from fer3dnet.core.faces import Layout, TrainingFaces
from fer3dnet.core.fingerprint import class_fingerprint
from fer3dnet.core.hardware import CPU
from fer3dnet.core.parts import config_of, part
from fer3dnet.headmodel.template import Template, build_template


@part
class Encoder:
    """Decides what a model sees of a face. A subclass needs only `shape` and `fields`.

    Attributes:
        vertices: How many the template has.
        reference: With `neutral`, the input also holds the face's difference from the same
            person's neutral scan, and a last channel that is 1 if there is such a scan.
    """

    _: KW_ONLY
    vertices: int = Field(default=4000, ge=1000, le=60_000, kw_only=True)
    reference: Literal["none", "neutral"] = "none"

    # Whether the landmark files of training scans guide their fit. Evaluated scans have none, so
    # this suits only an encoder whose `encode` does not use the fit.
    guided: ClassVar[bool] = False
    # How `synthesize` and `render` write an input: as npy, or as png if it is a picture.
    file_format: ClassVar[str] = "npy"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one face's input, channels first, without a reference."""
        raise NotImplementedError

    def fields(self, face: Surface) -> Floats:
        """Return (channels, *grid) values such that a weighted sum of faces' is a face's."""
        raise NotImplementedError

    def finish(self, values: Tensor) -> Tensor:
        """Turn (B, channels, *grid) fields into (B, *shape) inputs."""
        return values

    def encode(self, face: Surface) -> Floats:
        """Return the input of a scan that is evaluated, and so is not mixed."""
        return self.finish(torch.tensor(self.fields(face), dtype=torch.float32)[None])[0].numpy()

    def preview(self, encoded: Floats) -> dict[str, Floats]:
        """Return named grey pictures in [0, 1] of one face's input."""
        pictures = (np.atleast_2d(channel) for channel in np.atleast_2d(encoded)[:8])
        return {
            f"channel {number}": (picture - picture.min()) / (np.ptp(picture) or 1)
            for number, picture in enumerate(pictures)
        }

    def heat_map(self, saliency: Floats) -> Floats | None:
        """Lay a value for each place of the input's grid out as `preview` does, if that can be."""
        return saliency if saliency.ndim == 2 else None

    def mesh(self, values: Floats) -> tuple[Floats, Indices] | None:
        """Return the vertices in mm and the triangles of a face's fields, if they hold a shape."""
        return None

    def mixing_device(self, device: torch.device) -> torch.device:
        """Return where to mix faces for a model on `device`: there, if `finish` works there."""
        return device if device.type == "cuda" else CPU

    def suited_to(self, sample: "Sampling") -> Self:
        """Return the encoder with any settings that depend on the training faces filled in."""
        return self

    def check_suited(self, sample: "Sampling") -> None:
        """Raise an InputError if a trained network's encoder cannot tell these classes apart."""

    @property
    def layout(self) -> Layout:
        """What the fields mean."""
        return Layout()

    @property
    def uses_colour(self) -> bool:
        """Whether `fields` reads a face's colour."""
        return self.layout.colour.stop > 0

    @property
    def uses_reference(self) -> bool:
        """Whether the input has room for the person's neutral scan."""
        return self.reference == "neutral"

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of what the model is given of one face."""
        channels, *grid = self.shape
        return (2 * channels + 1 if self.uses_reference else channels, *grid)

    def joined(self, faces: Tensor, references: Tensor, present: Tensor) -> Tensor:
        """Return the model's input, given (B, *shape) faces and references and (B,) 0 or 1."""
        present = present.view(-1, *[1] * (faces.ndim - 1))
        return torch.cat(
            [faces, present * (faces - references), present.expand_as(faces[:, :1])], 1
        )

    def model_input(self, face: Floats, reference: Floats | None = None) -> Floats:
        """Return the model's input, given what `encode` made of a face and of its reference."""
        if not self.uses_reference:
            return face
        pair = torch.tensor(np.array([[face], [face if reference is None else reference]]))
        return self.joined(pair[0], pair[1], torch.tensor([reference is not None]).float())[
            0
        ].numpy()

    @cached_property
    def template(self) -> Template:
        """The mesh that every face is registered to. A checkpoint brings its own."""
        return build_template(self.vertices)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that `fields` depends on."""
        config = {k: v for k, v in sorted(config_of(self).items()) if k != "reference"}
        return digest(class_fingerprint(type(self)), config, self.template.vertices)


# Returns some training faces of each class, as the given encoder draws them.
Sampling = Callable[[Encoder], TrainingFaces]

"""The checkpoint format: tensors and plain values, which load without running code."""

import io
import pickle
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from torch import Tensor, nn

from fer3dnet.align.landmark_net import LandmarkNet, stored_landmark_net
from fer3dnet.core.errors import InputError, blaming, check_format
from fer3dnet.core.files import write_bytes
from fer3dnet.core.migrations import upgraded_checkpoint
from fer3dnet.core.parts import Config, build, check_trusted, config_of
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.headmodel.template import Template
from fer3dnet.models.standardiser import Standardiser

FORMAT_VERSION = 5
BEST = "best.ckpt"
SECTION, BASELINE, WEIGHTS, WEIGHT_PREFIX = "fer3dnet", "baseline", "state_dict", "model."


@dataclass(frozen=True, eq=False)
class Description:
    """All that a checkpoint holds beside its weights.

    Attributes:
        classes: The label of each logit.
        encoder: How a registered scan becomes an input.
        standardiser: What is then done to that.
        landmark_net: What registration finds landmarks with.
        provenance: Plain values that say how it was trained, and on whom.
        model: The config that builds the model again, or None if there is none.
        temperature: What the logits are divided by, to give calibrated probabilities.
    """

    classes: tuple[str, ...]
    encoder: Encoder
    standardiser: Standardiser
    landmark_net: LandmarkNet
    provenance: dict[str, Any]
    model: Config | None = None
    temperature: float = 1

    def untrained_model(self, num_classes: int | None = None) -> nn.Module:
        """Build the model, perhaps for other classes, without downloading any weights."""
        if not self.model:
            raise InputError(
                "its model was made in Python, and cannot be built again from its attributes. "
                "Build it as you did, and call load_model(path, model=your_model)"
            )
        config = self.model | ({"pretrained": False} if "pretrained" in self.model else {})
        shape, count = self.encoder.input_shape, num_classes or len(self.classes)
        return build(config, "model", input_shape=shape, num_classes=count, pretrained=False)

    def plain(self) -> dict[str, Any]:
        """Return the checkpoint's `fer3dnet` section."""
        return {
            "format_version": FORMAT_VERSION,
            "classes": list(self.classes),
            "model": self.model,
            "encoder": config_of(self.encoder),
            "template": as_tensors(self.encoder.template),
            "standardiser": self.standardiser.state_dict(),
            "landmark_net": self.landmark_net.state_dict(),
            "provenance": self.provenance,
            "temperature": self.temperature,
        }


def stored_description(section: dict[str, Any], encoder: Encoder) -> Description:
    """Undo `Description.plain`, given the encoder, which may be the user's code."""
    standardiser = Standardiser(encoder.input_shape, encoder.uses_reference)
    standardiser.load_state_dict(section["standardiser"])
    return Description(
        tuple(section["classes"]),
        encoder,
        standardiser,
        stored_landmark_net(section["landmark_net"]),
        section["provenance"],
        section["model"],
        float(section["temperature"]),
    )


def as_tensors(record: Any) -> dict[str, Tensor]:
    """Return the fields of a dataclass of arrays, for storing."""
    return {name: torch.tensor(getattr(record, name)) for name in record.__dataclass_fields__}


def as_arrays(tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Undo `as_tensors`."""
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def write_checkpoint(path: Path, content: dict[str, Any]) -> None:
    """Write tensors and plain values atomically."""
    torch.save(content, buffer := io.BytesIO())  # Writing to a file, torch hides a full disk.
    write_bytes(path, buffer.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return a checkpoint's content in today's format, on the CPU, having verified every byte."""
    with blaming(path):
        archive = _verified(path)
        try:
            content = torch.load(archive, "cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError("it holds Python objects, which are never loaded") from None
        except Exception as error:  # Its type depends on what the archive holds.
            raise InputError(f"it is damaged, or is no checkpoint ({error!r})") from None
        if not isinstance(content, dict) or SECTION not in content:
            raise InputError("it is not a fer3dnet checkpoint")
    with _interpreting(path):
        check_format(content[SECTION]["format_version"], FORMAT_VERSION, path)
        return upgraded_checkpoint(content)


@contextmanager
def opened_checkpoint(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a checkpoint's content. What the block finds amiss in it is blamed on the file."""
    content = read_checkpoint(path)
    with _interpreting(path):
        yield content


def _verified(path: Path) -> io.BytesIO:
    """Copy a checkpoint's zip archive, checking the CRC of each member, which torch does not.

    No CRC covers the headers, so torch is given new ones.
    """
    with path.open("rb") as file, ZipFile(copy := io.BytesIO(), "w") as target:
        try:
            with ZipFile(file) as source:
                for name in source.namelist():
                    target.writestr(name, source.read(name))
        except MemoryError:
            raise
        except Exception as error:  # Its type depends on where the file goes wrong.
            raise InputError(f"it is damaged, or is no checkpoint ({error})") from None
    copy.seek(0)
    return copy


@contextmanager
def _interpreting(path: Path) -> Iterator[None]:
    with blaming(path):
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"it lacks the entry {error}") from None
        except (TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise InputError(f"it cannot be loaded: {' '.join(str(error).split())}") from None


def trained_network(
    content: dict[str, Any], trust: Collection[str], model: nn.Module | None = None
) -> tuple[Description, nn.Module]:
    """Return a checkpoint's description and its model, on the CPU.

    Args:
        content: What `read_checkpoint` returned.
        trust: The classes, beside fer3dnet's own, that it may import and call.
        model: The model to load the weights into, in place of building one.
    """
    section = content[SECTION]
    built = section["model"] if model is None else None
    check_trusted({"encoders": section["encoder"], "models": built}, trust)
    encoder = build(section["encoder"], "render")
    encoder.template = Template(**as_arrays(section["template"]))
    description = stored_description(section, encoder)
    weights: dict[str, Tensor] = {
        name.removeprefix(WEIGHT_PREFIX): value
        for name, value in content[WEIGHTS].items()
        if name.startswith(WEIGHT_PREFIX)
    }
    for name, weight in (weights | section["standardiser"]).items():
        if isinstance(weight, Tensor) and weight.isnan().any() | weight.isposinf().any():
            raise InputError(f"its weights {name} hold NaN or infinity")
    with torch.random.fork_rng([]):  # Opening a file leaves the caller's random numbers alone.
        model = description.untrained_model() if model is None else model
    model.load_state_dict(weights)
    return description, model.eval()

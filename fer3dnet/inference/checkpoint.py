"""The checkpoint format: tensors and plain values, which load without running code."""

import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from pydantic import TypeAdapter

from fer3dnet.align.landmark_net import LandmarkNet, stored_landmark_net
from fer3dnet.align.maps import Mapper, MapSettings
from fer3dnet.align.views import View, view_settings
from fer3dnet.core.errors import InputError, blaming, check_format
from fer3dnet.core.files import write_bytes
from fer3dnet.core.migrations import upgraded_checkpoint
from fer3dnet.headmodel.template import Template
from fer3dnet.models.backbone import BackboneSettings
from fer3dnet.models.build import ModelSettings, build_network
from fer3dnet.models.network import Network
from fer3dnet.raster.renderer import Renderer

FORMAT_VERSION = 3
BEST = "best.ckpt"
SECTION, BASELINE, WEIGHTS, WEIGHT_PREFIX = "fer3dnet", "baseline", "state_dict", "network."


@dataclass(frozen=True, eq=False)
class Description:
    """All that a checkpoint holds beside its weights.

    Attributes:
        classes: The emotion of each of the network's outputs.
        model: The network's layout.
        view: How its images are drawn.
        landmark_net: What registration finds landmarks with.
        template: The mesh of its training faces.
        provenance: Plain values that say how it was trained, and on whom.
        temperature: What its logits are divided by, to give calibrated probabilities.
    """

    classes: tuple[str, ...]
    model: ModelSettings
    view: View
    landmark_net: LandmarkNet
    template: Template
    provenance: dict[str, Any]
    temperature: float = 1

    def network(self, download: bool = False) -> Network:
        """Build the untrained network. Only with `download` may it fetch pretrained weights."""
        shape = view_settings(self.view).shape
        network = build_network(self.model, shape, len(self.classes), download)
        return network.to(memory_format=torch.channels_last)

    def plain(self) -> dict[str, Any]:
        """Return the checkpoint's `fer3dnet` section."""
        return {
            "format_version": FORMAT_VERSION,
            "classes": list(self.classes),
            "model": self.model.model_dump(mode="json"),
            "render": view_settings(self.view).model_dump(mode="json"),
            "landmark_net": self.landmark_net.state_dict(),
            "template": as_tensors(self.template),
            "provenance": self.provenance,
            "temperature": self.temperature,
        }


def as_tensors(record: Any) -> dict[str, torch.Tensor]:
    """Return the fields of a dataclass of arrays, for storing."""
    return {name: torch.tensor(getattr(record, name)) for name in record.__dataclass_fields__}


def as_arrays(tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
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
        content[SECTION] = upgraded_checkpoint(content[SECTION])
        if network := content[SECTION].get(BASELINE, {}).get("network"):
            network[SECTION] = upgraded_checkpoint(network[SECTION])
    return content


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


def trained_network(content: dict[str, Any]) -> tuple[Description, Network]:
    """Return a checkpoint's description and its network, on the CPU."""
    section = content[SECTION]
    template = Template(**as_arrays(section["template"]))
    render = section["render"]
    is_maps = render.get("kind") == "maps"
    view: View = Mapper(MapSettings(**render), template) if is_maps else Renderer(**render)
    description = Description(
        tuple(section["classes"]),
        TypeAdapter(ModelSettings).validate_python(section["model"]),
        view,
        stored_landmark_net(section["landmark_net"]),
        template,
        section["provenance"],
        float(section["temperature"]),
    )
    # Drawing weights that are replaced at once is slow, but libraries compute some buffers.
    is_ours = not isinstance(description.model, BackboneSettings)
    with torch.device("meta") if is_ours else nullcontext():
        network = description.network()
    weights = {name.removeprefix(WEIGHT_PREFIX): value for name, value in content[WEIGHTS].items()}
    for name, weight in weights.items():
        if not weight.isfinite().all():
            raise InputError(f"its weights {name} hold NaN or infinity")
    network.load_state_dict(weights, assign=True)
    return description, network.eval()

"""The checkpoint format: tensors and plain values, which load without running code."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from fer3dnet.align.landmark_net import landmark_net_of
from fer3dnet.align.maps import Mapper, MapSettings
from fer3dnet.align.views import View, view_settings
from fer3dnet.core.errors import InputError, blaming, check_format
from fer3dnet.headmodel.face import Anchors
from fer3dnet.headmodel.template import Template
from fer3dnet.models.backbone import BackboneSettings
from fer3dnet.models.build import ModelSettings, build_network
from fer3dnet.models.network import Network
from fer3dnet.render.renderer import Renderer

FORMAT_VERSION = 2
BEST = "best.ckpt"
SECTION, BASELINE, WEIGHTS, WEIGHT_PREFIX = "fer3dnet", "baseline", "state_dict", "network."


@dataclass(frozen=True, eq=False)
class Description:
    """All that a checkpoint holds beside its weights.

    Attributes:
        classes: The emotion of each of the network's outputs.
        model: The network's layout.
        view: How its images are drawn.
        anchors: The mean face to which scans are posed.
        template: The mesh of its training faces.
        provenance: Plain values that say how it was trained, and on whom.
        temperature: What its logits are divided by, to give calibrated probabilities.
    """

    classes: tuple[str, ...]
    model: ModelSettings
    view: View
    anchors: Anchors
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
        view = self.view
        return {
            "format_version": FORMAT_VERSION,
            "classes": list(self.classes),
            "model": self.model.model_dump(mode="json"),
            "render": view_settings(view).model_dump(mode="json"),
            "landmark_net": view.landmark_net.state_dict() if isinstance(view, Mapper) else None,
            "anchors": as_tensors(self.anchors),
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


@contextmanager
def opened_checkpoint(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a checkpoint's content. What the block finds amiss in it is blamed on the file."""
    with blaming(path), path.open("rb") as file:
        try:
            content = torch.load(file, "cpu", weights_only=True)
        except Exception:  # What torch raises depends on where the file goes wrong.
            raise InputError(
                "it is damaged, is no checkpoint, or holds Python objects, which are never loaded"
            ) from None
        try:
            check_format(dict(content)[SECTION]["format_version"], FORMAT_VERSION, path)
            yield content
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError, RuntimeError):
            raise InputError("it is not a fer3dnet checkpoint") from None


def trained_network(content: dict[str, Any]) -> tuple[Description, Network]:
    """Return a checkpoint's description and its network, on the CPU."""
    section = content[SECTION]
    template = Template(**as_arrays(section["template"]))
    view: View = (
        Mapper(MapSettings(**section["render"]), template, landmark_net_of(weights))
        if (weights := section.get("landmark_net"))
        else Renderer(**section["render"])
    )
    description = Description(
        tuple(section["classes"]),
        # Format 1 knew one kind of model, and no temperature.
        TypeAdapter(ModelSettings).validate_python({"kind": "vgg", **section["model"]}),
        view,
        Anchors(**as_arrays(section["anchors"])),
        template,
        section["provenance"],
        float(section.get("temperature", 1)),
    )
    # Drawing weights that are replaced at once is slow, but libraries compute some buffers.
    is_ours = not isinstance(description.model, BackboneSettings)
    with torch.device("meta") if is_ours else nullcontext():
        network = description.network()
    weights = {name.removeprefix(WEIGHT_PREFIX): value for name, value in content[WEIGHTS].items()}
    network.load_state_dict(weights, assign=True)
    return description, network.eval()

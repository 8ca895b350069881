"""The checkpoint format: tensors and plain values, which load without running code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fer3dnet.core.errors import InputError, blaming, check_format
from fer3dnet.headmodel.face import Anchors
from fer3dnet.headmodel.template import Template
from fer3dnet.models.vgg import ModelSettings, Vgg
from fer3dnet.render.renderer import Renderer

FORMAT_VERSION = 1
BEST = "best.ckpt"
SECTION, WEIGHTS, WEIGHT_PREFIX = "fer3dnet", "state_dict", "network."


@dataclass(frozen=True, eq=False)
class Description:
    """All that a checkpoint holds beside its weights.

    Attributes:
        classes: The emotion of each of the network's outputs.
        model: The network's layout.
        renderer: How its images are drawn.
        anchors: The mean face to which scans are posed.
        template: The mesh of its training faces.
        provenance: Plain values that say how it was trained, and on whom.
    """

    classes: tuple[str, ...]
    model: ModelSettings
    renderer: Renderer
    anchors: Anchors
    template: Template
    provenance: dict[str, Any]

    def network(self) -> Vgg:
        """Build the untrained network."""
        network = Vgg(self.model, self.renderer.size, len(self.classes))
        return network.to(memory_format=torch.channels_last)

    def plain(self) -> dict[str, Any]:
        """Return the checkpoint's `fer3dnet` section."""

        def tensors(record: Anchors | Template) -> dict[str, torch.Tensor]:
            return {
                name: torch.tensor(getattr(record, name)) for name in record.__dataclass_fields__
            }

        return {
            "format_version": FORMAT_VERSION,
            "classes": list(self.classes),
            "model": self.model.model_dump(mode="json"),
            "render": self.renderer.model_dump(mode="json"),
            "anchors": tensors(self.anchors),
            "template": tensors(self.template),
            "provenance": self.provenance,
        }


def read_checkpoint(path: Path) -> tuple[Description, Vgg]:
    """Return a checkpoint's description and its trained network, on the CPU."""
    with blaming(path), path.open("rb") as file:
        try:
            content = torch.load(file, "cpu", weights_only=True)
        except Exception:  # What torch raises depends on where the file goes wrong.
            raise InputError(
                "it is damaged, is no checkpoint, or holds Python objects, which are never loaded"
            ) from None
        try:
            section = dict(content)[SECTION]
            check_format(section["format_version"], FORMAT_VERSION, path)
            anchors, template = (
                {name: tensor.numpy() for name, tensor in section[part].items()}
                for part in ("anchors", "template")
            )
            description = Description(
                tuple(section["classes"]),
                ModelSettings(**section["model"]),
                Renderer(**section["render"]),
                Anchors(**anchors),
                Template(**template),
                section["provenance"],
            )
            with torch.device("meta"):
                network = description.network()
            weights = {k.removeprefix(WEIGHT_PREFIX): v for k, v in content[WEIGHTS].items()}
            network.load_state_dict(weights, assign=True)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError, RuntimeError):
            raise InputError("it is not a fer3dnet checkpoint") from None
    return description, network.eval()

"""Image classifiers from torchvision and timm."""

from importlib.util import find_spec
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.settings import Settings
from fer3dnet.models.network import Network, Shape


class BackboneSettings(Settings):
    """conf/model/timm.yaml explains each setting."""

    kind: Literal["timm", "torchvision"]
    # No prefix such as hf-hub:, with which opening a checkpoint would fetch a stranger's file.
    name: str = Field(pattern=r"^[\w.]+$")
    pretrained: bool
    pixels: int = Field(ge=16, le=1024)


class Backbone(Network):
    """Mixes the channels down to three, resizes them, and hands them to a library's network."""

    def __init__(
        self, settings: BackboneSettings, shape: Shape, classes: int, download: bool
    ) -> None:
        """With `download`, fetch the ImageNet weights if the settings ask for them."""
        super().__init__(shape)
        self.stem = nn.Sequential(
            nn.Conv2d(shape[0], 3, 1, bias=False),
            nn.BatchNorm2d(3),
            nn.Upsample((settings.pixels,) * 2, mode="bilinear"),
        )
        if not find_spec(settings.kind):
            raise InputError(
                f'model={settings.kind} needs an extra: run pip install ".[backbones]" '
                "in the project"
            )
        build = _from_timm if settings.kind == "timm" else _from_torchvision
        try:
            self.body = build(settings.name, settings.pretrained and download, classes)
            with torch.no_grad():
                self.body.eval()(torch.zeros(1, 3, settings.pixels, settings.pixels))
        except Exception as error:  # Names, downloads and sizes each fail in the library's own way.
            cause = str(error).partition("\n")[0]
            raise InputError(f"{settings.kind} cannot supply {settings.name}: {cause}") from None
        self.train()

    def members(self, centred: Tensor) -> list[Tensor]:
        """Return the logits, without any auxiliary ones."""
        logits = self.body(self.stem(centred))
        return [logits if isinstance(logits, Tensor) else logits[0]]


def _from_timm(name: str, pretrained: bool, classes: int) -> nn.Module:
    import timm

    return timm.create_model(name, pretrained, num_classes=classes)


def _from_torchvision(name: str, pretrained: bool, classes: int) -> nn.Module:
    from torchvision import models

    # Some builders change the layout when they are given weights, so those are loaded afterwards.
    network = models.get_model(name, num_classes=classes)
    if pretrained:
        own, known = network.state_dict(), models.get_model(name, weights="DEFAULT").state_dict()
        network.load_state_dict(
            own | {key: value for key, value in known.items() if value.shape == own[key].shape}
        )
    return network

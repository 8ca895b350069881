"""Image classifiers from timm and torchvision."""

from importlib.util import find_spec
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeInt, ValidationInfo, field_validator
from torch import Tensor, nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import part
from fer3dnet.models.layers import Uncropped, bottleneck_head, image_shape
from fer3dnet.models.pruning import prune

_HIDDEN = 128  # As in the compact network.


@part
class Backbone(nn.Module):
    """Resizes the input, and hands it to a library's network.

    Attributes:
        name: The network's name in the library.
        pretrained: Whether to start from its published weights, which are downloaded once.
        pixels: The input is resized to this many a side, or to as many as whole patches cover.
        channels: `all` widens the first convolution to take every channel, and `mixed` has a
            learnt 1 x 1 convolution mix them down to three.
        stage: For timm, the stage or transformer block, from 0, whose feature map is weighed
            place by place. None takes the whole network and its own head, which pools the places
            and so forgets that they correspond. torchvision's networks are always whole.
    """

    input_shape: tuple[int, ...]
    num_classes: int
    library: Literal["timm", "torchvision"] = "timm"
    # No prefix such as hf-hub:, with which opening a checkpoint would fetch a stranger's file.
    name: str = Field(default="resnet18.a1_in1k", pattern=r"^[\w.]+$")
    pretrained: bool = True
    pixels: int = Field(default=64, ge=16, le=1024)
    channels: Literal["all", "mixed"] = "all"
    stage: NonNegativeInt | None = 1

    @field_validator("stage")  # Which pydantic does not call for the default.
    @classmethod
    def _can_be_cut(cls, stage: int | None, info: ValidationInfo) -> int | None:
        if stage is not None and info.data.get("library") == "torchvision":
            raise ValueError("only timm's networks can be cut; give model=timm or model.stage=null")
        return stage

    @torch.inference_mode(False)  # Pruning needs gradients, even in a caller that has none.
    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        count, rows, cols = image_shape(self.input_shape)
        mix = [nn.Conv2d(count, 3, 1, bias=False), nn.BatchNorm2d(3)] * (self.channels == "mixed")
        self.stem = nn.Sequential(*mix)
        if not find_spec(self.library):
            raise InputError(
                f'model={self.library} needs an extra: pip install ".[backbones]" in the project'
            )
        try:
            self.body = self._from_timm() if self.library == "timm" else self._from_torchvision()
            if not mix:
                _widen(self.body, count)
            shape = 1, 3 if mix else count, self.pixels, self.pixels
            sample = torch.randn(shape, generator=torch.Generator().manual_seed(0))
            prune(self.body.eval(), lambda: self._features(sample))
            self.stem.append(self._resizing(rows, cols, self._seen_pixels(sample)))
            self.head: nn.Module = nn.Identity()
            if (features := self._features(sample)).ndim > 2:
                self.head = bottleneck_head(features.numel(), _HIDDEN, self.num_classes, True, 0)
        except Exception as error:  # Names, downloads and sizes each fail in the library's own way.
            cause = str(error).partition("\n")[0]
            raise InputError(f"{self.library} cannot supply {self.name}: {cause}") from None
        self.train().to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """Return the (B, classes) logits, without any auxiliary ones."""
        images = images.contiguous(memory_format=torch.channels_last)
        return self.head(self._features(self.stem(images)))

    def _features(self, images: Tensor) -> Tensor:
        found = self.body(images)
        return found if isinstance(found, Tensor) else found[0]

    @torch.no_grad()
    def _seen_pixels(self, sample: Tensor) -> int:
        """Return how many rows and columns the body looks at. A NaN there reaches its output."""
        for side in range(self.pixels, 0, -1):
            (images := sample.clone())[..., side - 1, side - 1] = torch.nan
            if self._features(images).isnan().any():
                break
        return side

    def _resizing(self, rows: int, cols: int, seen: int) -> nn.Module:
        whole = nn.Sequential(
            # Shrinking by half or more, bilinear interpolation alone would skip rows.
            nn.AvgPool2d((max(1, rows // seen), max(1, cols // seen)), ceil_mode=True),
            nn.Upsample((seen, seen), mode="bilinear"),
            nn.ZeroPad2d((0, self.pixels - seen, 0, self.pixels - seen)),
        )
        return Uncropped(whole, nn.Upsample((self.pixels, self.pixels), mode="bilinear"))

    def _from_timm(self) -> nn.Module:
        import timm

        config: Any = timm.get_pretrained_cfg(self.name)
        # A transformer's position embeddings are resampled to the input's size.
        options: dict[str, Any] = {"img_size": self.pixels} if config.fixed_input_size else {}
        if self.stage is None:
            options["num_classes"] = self.num_classes
        else:
            options |= {"features_only": True, "out_indices": [self.stage]}
        return timm.create_model(self.name, self.pretrained, **options)

    def _from_torchvision(self) -> nn.Module:
        from torchvision import models

        self.stage = None
        # Some builders change the layout when they are given weights, so those are loaded after.
        network = models.get_model(self.name, num_classes=self.num_classes)
        if self.pretrained:
            own = network.state_dict()
            known = models.get_model(self.name, weights="DEFAULT").state_dict()
            network.load_state_dict(
                own | {k: v for k, v in known.items() if v.shape == own[k].shape}
            )
        return network


def _widen(body: nn.Module, channels: int) -> None:
    """Give the first convolution more channels, each with its filters' response to grey.

    Each filter gets a random mix of the channels, so that the filters start out seeing them all.
    """
    first = next(layer for layer in body.modules() if isinstance(layer, nn.Conv2d))
    mixes = nn.functional.normalize(torch.randn(first.out_channels, channels, 1, 1))
    first.weight = nn.Parameter(first.weight.detach().sum(1, keepdim=True) * mixes)
    first.in_channels = channels

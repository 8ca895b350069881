"""Taking out of a library's network all that its output does not depend on."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn


def prune(network: nn.Module, output: Callable[[], Tensor]) -> None:
    """Skip the layers whose parameters get no gradient from `output`, for which DDP would wait.

    One that the network cannot run without, as in the block that a hook taps, is only frozen.
    """
    expected, learnt = output(), [each for each in network.parameters() if each.requires_grad]
    gradients = torch.autograd.grad(expected.sum(), learnt, allow_unused=True)
    unused = {each for each, found in zip(learnt, gradients, strict=True) if found is None}
    for parameter in unused:
        parameter.requires_grad_(False)

    def is_unchanged() -> bool:
        with suppress(Exception), torch.no_grad():  # A network may miss a layer in any way.
            # Rounding must not decide, or a checkpoint would fit only the machine that wrote it.
            return bool((output() - expected).norm() <= 1e-3 * expected.norm())
        return False

    def skip_within(module: nn.Module) -> None:
        # From the end, so that no later layer is left to be given the wrong shape.
        for name, child in reversed([*module.named_children()]):
            if (own := {*child.parameters()}) and own <= unused:
                setattr(module, name, _Skipped(child))
                if is_unchanged():
                    continue
                setattr(module, name, child)
                output()  # Takes away what the failure left in the network's hooks.
            skip_within(child)

    skip_within(network)


class _Skipped(nn.Module):
    """Hands its input on, in place of a layer.

    Checkpoints of release 0.4.0 hold that layer's weights, and their optimisers count them. So
    loading those brings them back, frozen and unused.
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self._stored = {name: vars(layer)[name] for name in ("_modules", "_parameters", "_buffers")}

    def forward(self, features: Any, *_: Any, **__: Any) -> Any:
        # A copy, lest an activation that works in place change what the output needs.
        return features.clone() if isinstance(features, Tensor) else features

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        if any(name.startswith(prefix) for name in weights):
            vars(self).update(self._stored)
        super()._load_from_state_dict(weights, prefix, *rest)

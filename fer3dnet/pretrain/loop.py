"""The training loop of the detector and the landmark network."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fer3dnet.align.layers import Net
from fer3dnet.core.arrays import Array
from fer3dnet.core.hardware import best_device, gains_from_bf16, using
from fer3dnet.core.progress import progress
from fer3dnet.core.threads import thread_map

Example = tuple[Array, ...]
Drawn = TypeVar("Drawn")

BATCH_SIZE = 32


def drawn_examples(
    draw: Callable[[np.random.Generator], Drawn], count: int, seed: int
) -> list[Drawn]:
    """Draw examples on all cores. Each depends only on the seed and its number."""
    return thread_map(
        lambda n: draw(np.random.default_rng([seed, n])), range(count), "Drawing examples"
    )


def fit_network(
    network: Net,
    loss_of: Callable[[Net, list[Tensor], bool], tuple[Tensor, Tensor]],
    examples: Sequence[Example],
    steps: int,
    learning_rate: float,
    seed: int,
) -> float:
    """Train in place, on mirror images every other step. Return the last steps' error in mm."""
    device, rng = best_device(), np.random.default_rng(seed)
    network.to(device).to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=0.05, fused=True
    )
    warm_up = min(100, 1 + steps // 10)
    errors: list[float] = []
    bar = progress(f"Training the {type(network).__name__}", steps, range(steps))
    for step in bar:
        optimiser.param_groups[0]["lr"] = learning_rate * min(
            (step + 1) / warm_up, 1 - step / steps
        )
        chosen = [examples[number] for number in rng.integers(len(examples), size=BATCH_SIZE)]
        batch = [torch.from_numpy(np.stack(part)).to(device) for part in zip(*chosen, strict=True)]
        with torch.autocast(device.type, torch.bfloat16, enabled=gains_from_bf16(device)):
            loss, error = loss_of(network, batch, bool(step % 2))
        optimiser.zero_grad()
        loss.backward()
        with using(device):
            optimiser.step()
        errors = [*errors[-99:], error.item()]
        bar.set_postfix_str(f"{np.mean(errors):.2f} mm", refresh=False)
    network.cpu().eval()
    return float(np.mean(errors))

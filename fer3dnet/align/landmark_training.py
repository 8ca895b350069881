"""Training the landmark network."""

from collections.abc import Callable

import numpy as np
import torch

from fer3dnet.align.landmark_examples import example
from fer3dnet.align.landmark_net import LandmarkNet, mirrored
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.hardware import best_device, gains_from_bf16
from fer3dnet.core.progress import progress
from fer3dnet.core.threads import thread_map

# Draws a posed face: its (n, 3) vertices, triangles and (68, 3) landmarks, NaN where unknown.
FaceSource = Callable[[np.random.Generator], tuple[Floats, Indices, Floats]]

BATCH_SIZE = 32
MAX_EXAMPLES = 24_000


def train_landmark_net(
    network: LandmarkNet, source: FaceSource, steps: int, learning_rate: float, seed: int
) -> float:
    """Train in place, and return the mean error in mm over the last steps."""

    def draw(number: int) -> None:
        rng = np.random.default_rng([seed, number])
        views[number], marks[number] = example(*source(rng), rng)

    count = min(MAX_EXAMPLES, max(steps * BATCH_SIZE // 8, BATCH_SIZE))
    views, marks = np.empty((count, 193, 161), np.float16), np.empty((count, 68, 2), np.float32)
    thread_map(draw, range(count), "Drawing examples")

    device, rng = best_device(), np.random.default_rng(seed)
    network.to(device).to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=0.05, fused=True
    )
    errors: list[float] = []
    for step in progress("Training the landmark network", steps, range(steps)):
        optimiser.param_groups[0]["lr"] = learning_rate * min((step + 1) / 100, 1 - step / steps)
        chosen = rng.integers(count, size=BATCH_SIZE)
        view, wanted = (torch.from_numpy(a[chosen]).to(device).float() for a in (views, marks))
        if step % 2:
            view, wanted = view.flip(2), mirrored(wanted)
        with torch.autocast(device.type, torch.bfloat16, enabled=gains_from_bf16(device)):
            found = network(view)
        known = wanted.isfinite().all(2)
        error = ((found - wanted)[known].square().sum(1) + 0.01).sqrt().mean()
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        errors.append(error.item())
    network.cpu().eval()
    return float(np.mean(errors[-50:]))

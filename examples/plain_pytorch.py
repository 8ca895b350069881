"""Train on synthetic faces with a plain PyTorch loop, and test on unseen people's scans.

Run it with `python examples/plain_pytorch.py`. It needs no data.
"""

import math

import torch
from torch import nn
from torch.utils.data import DataLoader

from fer3dnet import FaceDataModule
from fer3dnet.datasets import Demo


def main(people: int = 40, epochs: int = 3, steps: int = 100) -> float:
    """Return the accuracy on the test subjects."""
    data = FaceDataModule(Demo(simulated_subjects=people), batch_size=64, epoch_steps=steps)
    faces = data.train_dataset  # A torch Dataset. Each face is mixed when it is asked for.

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(data.input_shape), 64),
        nn.ReLU(),
        nn.Linear(64, len(data.classes)),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)

    for epoch in range(epochs):
        faces.set_epoch(epoch)  # New faces, already in random order.
        for batch in DataLoader(faces, batch_size=64):
            loss = nn.functional.cross_entropy(model(batch["input"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"Epoch {epoch + 1}: validation accuracy {score(model, data.val_dataloader()):.0%}")

    accuracy = score(model, data.test_dataloader())
    print(f"Accuracy on {len(data.split.test)} unseen simulated people: {accuracy:.0%}")
    return accuracy


@torch.no_grad()
def score(model: nn.Module, loader: DataLoader) -> float:
    """Return the share of a loader's scans that the model gets right."""
    right = [model(batch["input"]).argmax(1) == batch["label"] for batch in loader]
    return torch.cat(right).float().mean().item()


if __name__ == "__main__":
    main()

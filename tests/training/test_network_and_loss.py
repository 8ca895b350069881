import numpy as np
import pytest
import torch
from torch.nn import functional

from fer3dnet.core.calibration import fitted_temperature
from fer3dnet.models import VGG, Compact
from fer3dnet.models.standardiser import Standardiser
from fer3dnet.training.losses import binary_cross_entropy_after_softmax

PAPER = {
    "kernel_size": 7,
    "large_layers": 2,
    "width": 1,
    "hidden": 1024,
    "batch_norm": False,
    "dropout": 0.5,
}


def test_the_full_network_has_the_size_of_its_parent():
    with torch.device("meta"):
        network = VGG((3, 224, 224), 7, **PAPER)
    assert sum(weights.numel() for weights in network.parameters()) == 41_634_119


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("kernel_size", [3, 5, 7])
def test_the_signal_and_its_gradient_pass_through_every_layer(kernel_size, batch_norm):
    torch.manual_seed(0)
    changes = {"kernel_size": kernel_size, "batch_norm": batch_norm, "width": 0.125, "hidden": 64}
    network, images = VGG((3, 40, 40), 6, **PAPER | changes), torch.rand(8, 3, 40, 40)
    (standardiser := Standardiser((3, 40, 40))).fit(images)
    convolutions = [layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert [layer.kernel_size[0] for layer in convolutions] == [kernel_size] * 2 + [3] * 11
    logits = network(standardiser(images))
    functional.cross_entropy(logits, torch.arange(8) % 6).backward()
    assert logits.shape == (8, 6)
    assert all(1e-3 < layer.weight.grad.norm() < 1e2 for layer in convolutions)


def test_the_papers_loss_equals_its_literal_form():
    torch.manual_seed(0)
    logits, labels = 3 * torch.randn(20, 7, dtype=torch.float64), torch.randint(7, (20,))
    literal = functional.binary_cross_entropy(
        logits.softmax(1), functional.one_hot(labels, 7).double()
    )
    assert binary_cross_entropy_after_softmax(logits, labels).item() == pytest.approx(
        literal.item()
    )


def test_the_papers_loss_still_pulls_on_a_certain_mistake():
    logits = torch.tensor([[300.0, 0, 0]], requires_grad=True)
    loss = binary_cross_entropy_after_softmax(logits, torch.tensor([1]))
    loss.backward()
    assert loss.item() == pytest.approx(200, abs=1)
    assert logits.grad[0, 0].item() == pytest.approx(2 / 3)


@pytest.mark.parametrize("shape", [(7, 16, 8), (7, 48, 24), (7, 256, 128), (3, 50, 50)])
def test_both_members_of_the_compact_network_answer_at_any_size(shape):
    changes = {"width": 0.05, "hidden": 16, "batch_norm": True}
    network, images = Compact(shape, 6, **PAPER | changes), torch.rand(3, *shape)
    logits = network.eval().member_logits(images)
    assert logits.shape == (2, 3, 6)
    assert torch.allclose(network(images), (logits[0] + logits[1]) / 2)


def test_the_temperature_undoes_overconfidence_and_never_promises_certainty():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 7)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert fitted_temperature((3 * logits).numpy(), labels.numpy()) == pytest.approx(3, rel=0.05)
    all_right = 3 * torch.eye(7)
    sure = (all_right / fitted_temperature(all_right.numpy(), np.arange(7))).softmax(1).max()
    assert 0.85 < sure < 0.92

"""Landmark weights that released versions stored, alone or in a checkpoint."""

from pathlib import Path

import numpy as np
import pytest
import torch

from fer3dnet import InputError, find_landmarks, load_model
from fer3dnet.align.landmark_net import SHIPPED_WEIGHTS, load_landmark_net
from tests.faces import miss_mm, scanned
from tests.helpers import PROJECT

STORED = PROJECT / "tests/stored/format-2/network.ckpt"


def landmarks_of_a_bump(network):
    y, x = torch.meshgrid(torch.arange(-108.0, 85), torch.arange(-80.0, 81), indexing="ij")
    depth = (20 * torch.exp(-(x * x + y * y) / 300) - 20 - (x * x + y * y / 2) / 100)[None]
    return network(depth, depth > -100).landmarks[0, [8, 30, 45, 57]].detach().numpy()


# As release 0.2.0 found them.
EXPECTED = np.array([[1.123, -88.482], [0.597, -0.58], [55.516, 36.698], [0.813, -28.661]])


def test_format_1_weights_give_the_landmarks_they_gave(tmp_path):
    weights = torch.load(STORED)["fer3dnet"]["landmark_net"]
    np.savez(path := tmp_path / "ours.npz", format_version=1, **weights)
    assert landmarks_of_a_bump(load_landmark_net(path)) == pytest.approx(EXPECTED, abs=0.01)
    scan = scanned("happiness")
    assert miss_mm(find_landmarks(scan, path), scan.landmarks) < 2


def test_a_checkpoint_gets_todays_shipped_network_but_keeps_a_users_own():
    assert load_model(STORED, "cpu").landmark_net is load_landmark_net()
    content = torch.load(STORED)
    content["fer3dnet"]["landmark_net"]["heat.1.bias"] += 1  # Which moves no landmark.
    torch.save(content, "own.ckpt")
    network = load_model("own.ckpt", "cpu").landmark_net
    assert landmarks_of_a_bump(network) == pytest.approx(EXPECTED, abs=0.01)


@pytest.mark.parametrize("start", [0, 40, 500_000, -600])
def test_damaged_weights_are_refused(tmp_path, start):
    content = bytearray(SHIPPED_WEIGHTS.read_bytes())
    content[start : start + 512] = np.random.default_rng(0).bytes(512)
    Path(path := tmp_path / "ours.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"ours\.npz: it (is damaged|does not hold)"):
        load_landmark_net(path)

"""Every pixel reaches a network, and every parameter learns."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from fer3dnet import load_model
from fer3dnet.models import VGG, Backbone, Compact
from tests.helpers import command, refusal

MAPS = (7, 48, 24)
DINO = "vit_small_patch14_dinov2"


def backbone(name, **settings):
    torch.manual_seed(0)
    library, _, name = name.rpartition("/")
    return Backbone(MAPS, 3, library or "timm", name, pretrained=False, **settings)


def assert_every_row_and_column_counts(answer, shape):
    images = torch.randn(4, *shape, requires_grad=True)
    answer(images).square().sum().backward()
    assert images.grad.abs().sum((0, 1, 3)).all()
    assert images.grad.abs().sum((0, 1, 2)).all()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (DINO, {"pixels": 96, "stage": 0}),
        ("vit_tiny_patch16_224", {"pixels": 30, "stage": None}),
        ("test_convnext", {"pixels": 35}),
        ("swin_tiny_patch4_window7_224", {"pixels": 31}),
        ("test_resnet", {"pixels": 16}),
        ("test_efficientnet", {}),
        ("mobilenetv3_small_050", {}),
        ("torchvision/googlenet", {"pixels": 32}),
    ],
)
def test_a_backbone_sees_every_pixel_and_learns_every_parameter(name, settings):
    network = backbone(name, **settings)
    assert_every_row_and_column_counts(network, MAPS)
    assert [name for name, each in network.named_parameters() if each.grad is None] == []


def test_a_network_that_is_tapped_inside_a_block_leaves_ddp_nothing_to_wait_for():
    with torch.no_grad():  # A checkpoint may be opened so.
        network = backbone("legacy_xception", pixels=39, stage=3)
    network(torch.randn(2, *MAPS)).sum().backward()
    assert all(each.grad is not None for each in network.parameters() if each.requires_grad)


@pytest.mark.parametrize("name", ["test_efficientnet", "mobilenetv3_small_050"])
def test_the_layers_past_the_stage_are_not_computed(name):
    def operations(stage):
        network = backbone(name, stage=stage)
        with FlopCounterMode(display=False) as counter:
            network.body(torch.randn(2, 7, 64, 64))
        return counter.get_total_flops()

    assert operations(1) < operations(2) < operations(3)


def test_pooling_drops_no_rows_that_are_left_over():
    torch.manual_seed(0)
    assert_every_row_and_column_counts(VGG((3, 39, 35), 3, kernel_size=1), (3, 39, 35))
    compact = Compact((7, 100, 50), 3)
    assert_every_row_and_column_counts(lambda x: compact.member_logits(x)[1], (7, 100, 50))


@pytest.mark.parametrize("name", [DINO, "test_efficientnet"])
def test_the_backbones_of_0_4_0_answer_as_they_did_and_keep_what_their_optimisers_count(name):
    network, size = backbone(name, pixels=96, channels="mixed"), {"img_size": 96}
    body = timm.create_model(
        name, features_only=True, out_indices=[1], **size if name == DINO else {}
    )
    stem = nn.Sequential(*network.stem[:2], nn.Upsample((96, 96), mode="bilinear"))
    old = nn.ModuleDict({"stem": stem, "body": body, "head": network.head}).eval()
    network.load_state_dict(old.state_dict())
    images = torch.randn(2, *MAPS)
    torch.testing.assert_close(network.eval()(images), old.head(body(stem(images))[0]))
    assert [*network.state_dict()] == [*old.state_dict()]
    assert [*dict(network.named_parameters())] == [*dict(old.named_parameters())]


def test_the_pools_of_0_4_0_answer_as_they_did():
    network, images = VGG((3, 40, 40), 3).eval(), torch.randn(2, 3, 40, 40)
    kept = nn.Conv2d | nn.ReLU
    old = nn.Sequential(*(x if isinstance(x, kept) else nn.MaxPool2d(2) for x in network.features))
    network.features.load_state_dict(old.state_dict())
    torch.testing.assert_close(network(images), network.head(old(images)))


@pytest.mark.parametrize("stage", [0, 1])
def test_a_stage_of_a_torchvision_network_is_refused(sets, stage):
    line = ["model=torchvision", f"model.stage={stage}", "trainer.max_steps=1", "logger=none"]
    assert "only timm's networks can be cut" in refusal("train", *sets.data, *line)


def test_a_checkpoint_of_0_4_0_whose_stage_was_ignored_opens(robust_run):
    content, start = torch.load(robust_run / "best.ckpt"), load_model(robust_run, "cpu")
    settings = {"library": "torchvision", "name": "shufflenet_v2_x0_5", "pretrained": False}
    network = Backbone(start.encoder.input_shape, 7, **settings)
    target = "fer3dnet.models.backbone.Backbone"
    model = {"_target_": target, **settings, "stage": 1}
    content["fer3dnet"] |= {"format_version": 4, "model": model}
    content["state_dict"] = network.state_dict(prefix="model.")
    torch.save(content, "old.ckpt")
    assert torch.equal(load_model("old.ckpt", "cpu").model.body.fc.weight, network.body.fc.weight)


def test_a_report_paints_the_heat_of_vertices_on_the_face(sets):
    line = [*sets.data, "render=vertices", "model=mlp", "synthesis.vertices=1200", "logger=none"]
    command("train", *line, "trainer.max_steps=2", "run_dir=out")
    page = Path("out/report.html").read_text("utf-8")
    found = re.search(r'base64,([^"]+)" alt="The scan, and the saliency', page)[1]
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(found))), float)[:156, 160:316]
    face, corner = picture[40:120, 50:110], picture[:15, :15]
    assert np.ptp(face, axis=2).mean() > 30
    assert face[..., 0].std() > 5
    assert np.ptp(corner, axis=(0, 1)).max() <= 1

"""The parts as a notebook uses them: no Hydra, logger or run folder."""

import math
import multiprocessing

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader

import fer3dnet
from fer3dnet.datasets import BU3DFE, Bosphorus
from fer3dnet.encoders import TemplateMaps

QUIET = {"logger": False, "enable_checkpointing": False, "accelerator": "cpu"}

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|will create 2 worker)")


class Tiny(nn.Sequential):
    def __init__(self, input_shape, num_classes, hidden=64):
        first, last = nn.Linear(math.prod(input_shape), hidden), nn.Linear(hidden, num_classes)
        super().__init__(nn.Flatten(), first, nn.ReLU(), last)


def small(sets):
    encoder = TemplateMaps(32, vertices=1200)
    return fer3dnet.FaceDataModule(BU3DFE(sets.studio), encoder=encoder, epoch_steps=3)


def test_a_two_layer_network_learns_with_every_default(sets):
    root, other, cache = sets.studio, sets.field, None
    torch.manual_seed(0)

    data = fer3dnet.FaceDataModule(
        BU3DFE(root), cross=Bosphorus(other), batch_size=64, cache_dir=cache
    )
    model = Tiny(input_shape=data.input_shape, num_classes=len(data.classes))
    task = fer3dnet.ExpressionTask(model)
    trainer = pl.Trainer(max_steps=500)
    trainer.fit(task, data)
    scores = trainer.test(task, data)[0]

    assert min(scores["test/balanced_accuracy"], scores["cross/balanced_accuracy"]) > 0.4
    assert data.train_dataset[5]["input"].shape == data.input_shape
    assert data.train_dataset[5]["label"] == 5
    path = trainer.checkpoint_callback.best_model_path
    recogniser, cases = fer3dnet.load_model(path, trust=[Tiny]), data.cases("test")["test"]
    verdicts = recogniser.predict([record.path for record in cases.records])
    right = [v.emotion == record.label for v, record in zip(verdicts, cases.records, strict=True)]
    assert np.mean(right) == pytest.approx(scores["test/accuracy"])
    assert recogniser.embed([sets.mesh, sets.grid]).shape == (2, 64)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_loader_processes_give_the_same_faces(sets, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system has no {method}")
    data = small(sets)
    data.setup()
    faces = data.train_dataset
    batches = list(DataLoader(faces, batch_size=64, num_workers=2, multiprocessing_context=method))
    assert len(faces) == 64 * len(batches) == 192
    expected = faces.batch(np.arange(192))
    for key in ("input", "label"):
        torch.testing.assert_close(torch.cat([batch[key] for batch in batches]), expected[key])


def test_each_epoch_has_new_faces_and_the_length_is_kept(sets):
    faces = small(sets).train_dataset
    first, last = faces[0]["input"], faces[-1]["input"]
    assert torch.equal(last, faces[191]["input"])
    with pytest.raises(IndexError):
        faces[192]
    faces.set_epoch(1)
    assert not torch.allclose(faces[0]["input"], first)


def test_a_model_that_cannot_be_built_again_opens_when_it_is_given(sets):
    data = small(sets)
    model, fresh = (Tiny(data.input_shape, 7, hidden=5) for _ in range(2))
    trainer = pl.Trainer(max_steps=2, **QUIET)
    trainer.fit(fer3dnet.ExpressionTask(model), data)
    trainer.save_checkpoint("mine.ckpt")
    with pytest.raises(fer3dnet.InputError, match=r"load_model\(path, model=your_model\)"):
        fer3dnet.load_model("mine.ckpt")
    assert fer3dnet.load_model("mine.ckpt", "cpu", model=fresh).predict(sets.mesh)[0].emotion
    assert torch.equal(fresh[1].weight, model[1].weight)


def test_a_task_is_never_tested_on_those_it_learnt_from_in_another_split(sets):
    data, trainer = small(sets), pl.Trainer(max_steps=2, **QUIET)
    trainer.fit(task := fer3dnet.ExpressionTask(Tiny(data.input_shape, 7)), data)
    other = fer3dnet.FaceDataModule(BU3DFE(sets.studio), encoder=data.encoder, seed=1)
    trainer.test(task, other)
    scored = {record.subject for record in other.cases("test")["test"].records}
    assert scored == set(other.split.test) & set(data.split.test) < set(other.split.test)

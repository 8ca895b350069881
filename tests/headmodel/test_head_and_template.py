from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from fer3dnet import InputError
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.model import EMBEDDED, load_head_model
from fer3dnet.headmodel.template import build_template
from fer3dnet.simulate.acting import ACTION_UNITS


def test_the_embedded_model_is_small_and_has_every_action_that_is_acted():
    assert EMBEDDED.stat().st_size <= 3_000_000
    acted = {action for unit in ACTION_UNITS.values() for action in unit}
    assert acted <= set(load_head_model().actions())


def test_landmarks_are_in_ibug_order():
    head = load_head_model()
    x, y, z = head.neutral[head.landmarks].T
    for left_to_right in (range(17), range(17, 27), range(31, 36), range(48, 55), range(60, 65)):
        assert (np.diff(x[left_to_right]) > 0).all()
    assert (np.diff(y[[19, 37, 41, 30, 33, 51, 62, 66, 57, 8]]) < 0).all()
    assert z.argmax() == 30


@pytest.mark.parametrize("count", [1000, 15_000])
def test_a_template_has_its_size_distinct_vertices_and_landmarks_first(count):
    template, face = build_template(count), face_model()
    assert np.array_equal(np.unique(template.triangles), np.arange(count))
    assert KDTree(template.vertices).query(template.vertices, 2)[0][:, 1].min() > 0.01
    assert np.allclose(template.vertices[:68], face.neutral[face.landmarks], atol=1e-4)
    assert np.allclose(template.carry(face.neutral), template.vertices)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda arrays: arrays.pop("identity"), "an .npz of the arrays"),
        (lambda arrays: arrays.update(neutral=arrays["neutral"] / 1000), "millimetres"),
        (lambda arrays: arrays.update(landmarks68=arrays["landmarks68"][:49]), "shapes"),
        (lambda arrays: arrays.update(expression_names=np.array([print])), "an .npz"),
    ],
)
def test_a_wrong_head_model_is_refused(change, cause, tmp_path):
    change(arrays := dict(np.load(EMBEDDED)))
    np.savez(path := Path(tmp_path, "head.npz"), **arrays)
    with pytest.raises(InputError, match=f"head.npz: .*{cause}"):
        load_head_model(path)

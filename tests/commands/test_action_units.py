from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fer3dnet import InputError, read_scan
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.simulate.acting import Actor, draw_manner
from fer3dnet.simulate.action_units import CODES, UNIT_SCANS, chosen_codes, stage
from fer3dnet.simulate.layouts import simulate
from tests.helpers import command, refusal

MODEL = load_head_model()


def contents(root):
    return {path.name: path.read_bytes() for path in Path(root).rglob("*.*")}


def landmarks(code, seed, model=MODEL):
    """A person's landmarks in one scan, and at rest."""
    rng = np.random.default_rng(seed)
    actor = Actor(model, rng, draw_manner(rng))
    return stage(code, actor, None, rng).vertices[model.landmarks], actor.head[model.landmarks]


def test_the_flag_only_adds_files_and_a_scan_is_the_same_whichever_others_are_written():
    command("simulate", "all", "--studio", "0", "--field", "1", "--action-units")
    simulate(Path("none"), "bosphorus", MODEL, 1, 0)
    simulate(Path("few"), "bosphorus", MODEL, 1, 0, action_units=["12l", "UFAU_4", "CR"])
    every, few, none = contents("all"), contents("few"), contents("none")
    assert none.items() < few.items() < every.items()

    def added(files):
        return {name[6:-6] for name in files.keys() - none.keys()}

    assert added(few) == {"LFAU_12L", "UFAU_4", "CR_RU", "CR_RD"}
    assert added(every) == set(CODES)
    assert "--field cannot be 0" in refusal("simulate", "x", "--field", "0", "--action-units")


def test_occlusions_hide_their_landmarks_and_are_photographed():
    simulate(Path("set"), "bosphorus", MODEL, 1, 0, textures=True, action_units=["O"])
    scans = {
        path.stem.split("_")[2]: read_scan(path, path.with_suffix(".lm3"), texture=True)
        for path in Path("set").rglob("*_O_*.bnt")
    }
    assert [scan.has_colour for scan in scans.values()] == [True] * 4
    assert np.isnan(scans["MOUTH"].landmarks[[62, 66]]).all()
    assert np.isnan(scans["EYE"].landmarks[[36, 39, 42, 45], 0]).sum() in (1, 2, 3)


@pytest.mark.parametrize("seed", range(4))
def test_left_and_right_are_the_subjects_own(seed):
    for code, raised, still in (("LFAU_12L", 54, 48), ("LFAU_12R", 48, 54)):
        moved = np.linalg.norm(np.subtract(*landmarks(code, seed)), axis=1)
        assert moved[raised] > 1.3 * moved[still]
    for code, axis, sign in (("YR_L45", 0, 1), ("YR_R45", 0, -1), ("PR_U", 1, 1), ("PR_D", 1, -1)):
        forward, at_rest = (marks[30] - marks[[0, 16]].mean(0) for marks in landmarks(code, seed))
        assert sign * (forward - at_rest)[axis] > 20


def test_a_model_gets_only_the_labels_that_it_has_shapes_for():
    names = [name.replace("cheekPuff", "other") for name in MODEL.expression_names]
    lesser = replace(MODEL, expression_names=tuple(names))
    assert set(CODES) - set(chosen_codes(lesser, True)) == {"LFAU_34"}
    with pytest.raises(InputError, match="no shapes that show '34'"):
        chosen_codes(lesser, ["34"])
    with pytest.raises(InputError, match="'13' is not one of"):
        chosen_codes(MODEL, ["13"])


def test_another_model_shows_every_unit(real_data):
    model = load_head_model(real_data / "ict_facekit.npz")
    assert chosen_codes(model, ["LFAU", "UFAU", "CAU"]) == list(UNIT_SCANS)
    moved = np.linalg.norm(np.subtract(*landmarks("LFAU_12L", 0, model)), axis=1)
    assert moved[54] > 1.3 * moved[48]

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fer3dnet import InputError, load_model
from tests.helpers import BRIEF, command, read_csv, read_json, refusal


def subjects(run, part):
    return {row["subject"] for row in read_csv(Path(run, "predictions.csv")) if row["part"] == part}


def test_a_few_steps_from_a_start_keep_what_it_knew(sets, robust_run):
    command("train", *sets.data, *BRIEF, f"init={robust_run}", "run_dir=out")
    start, tuned = load_model(robust_run), load_model("out")
    assert tuned.description.model == start.description.model
    assert torch.equal(tuned.description.standardiser.mean, start.description.standardiser.mean)
    moves = [
        (new - old).abs().max().item()
        for old, new in zip(start.model.parameters(), tuned.model.parameters(), strict=True)
    ]
    assert 0 < max(moves) < 0.003
    before, after = (read_json(Path(run, "metrics.json"))["test"] for run in (robust_run, "out"))
    assert after["accuracy"] > before["accuracy"] - 0.15 > 0.2


def test_known_classes_keep_their_logits_among_new_ones(robust_run):
    start = load_model(robust_run, "cpu")
    inputs = torch.randn(3, *start.encoder.input_shape)
    logits = start.model_for(["pain", "surprise", "neutral"]).eval()(inputs)
    torch.testing.assert_close(logits[:, 1:], start.model(inputs)[:, [6, 0]])
    start.classes = tuple("0123456")
    logits = start.model_for(["6.0", "00"]).eval()(inputs)
    torch.testing.assert_close(logits, start.model(inputs)[:, [6, 0]])


def test_no_one_whom_the_start_has_seen_is_scored_as_unseen(sets, robust_run):
    first = read_json(robust_run / "split.json")
    rows = [
        f"{path},{path.parent.name},{label}"
        for code, label in (("NE", "neutral"), ("DI", "pain"), ("SU", "awe"))
        for path in sets.studio.rglob(f"*_{code}*.wrl")
    ]
    Path("list.csv").write_text("\n".join(["file,subject,label", *rows]), "utf-8")
    # It tests one person who trained the start, one who validated it, and one who did neither.
    seen, fresh = first["train"], first["test"]
    split = {"train": seen[1:], "val": fresh[:1], "test": [seen[0], *first["val"], fresh[1]]}
    Path("split.json").write_text(str(split).replace("'", '"'))
    data = ["data=manifest", "data.root=list.csv", "split=file", "split.path=split.json"]
    shutil.copy(robust_run / "best.ckpt", "start.ckpt")
    command("train", *data, *BRIEF, "init=start.ckpt", "run_dir=out")
    metrics = read_json("out/metrics.json")
    assert metrics["classes"] == ["neutral", "awe", "pain"]
    assert subjects("out", "test") == {fresh[1]}
    assert metrics["test"]["left_out"]["subjects"] == sorted(split["test"][:2])

    shutil.copy(robust_run / "last.ckpt", "start.ckpt")
    line = ["train", *data, *BRIEF, "init=start.ckpt", "run_dir=out"]
    assert "differs in start" in refusal(*line)

    Path("start.ckpt").unlink()
    command("evaluate", "checkpoint=out", "cross=manifest", "cross.root=list.csv", "run_dir=later")
    assert subjects("later", "cross") == set(fresh[1:])


@pytest.mark.parametrize("protocol", ["split.seed=2", "split=kfold split.folds=3", "split=file"])
def test_the_split_leaves_unseen_people_to_validate_and_test(sets, robust_run, protocol):
    first = read_json(robust_run / "split.json")
    lists = {"train": first["train"] + first["test"][:1], "test": first["test"][1:]}
    Path("split.json").write_text(json.dumps(lists))
    line = [
        *sets.data,
        *BRIEF,
        f"init={robust_run}",
        *protocol.split(),
        "data.only=[neutral,happy]",
    ]
    command("train", *line, *["split.path=split.json"] * (protocol == "split=file"), "run_dir=out")
    for folder in sorted(Path("out").glob("fold-*")) or ["out"]:
        val, test = subjects(folder, "val"), subjects(folder, "test")
        assert set() < val <= {*first["val"], *first["test"]} - test
        assert set() < test <= {*first["test"]}


def test_a_start_that_has_seen_too_many_says_what_to_do(sets, robust_run):
    line = ["train", *sets.data, *BRIEF, f"init={robust_run}", "split=kfold", "split.folds=4"]
    assert "has seen 5 of the 8 subjects" in (message := refusal(*line))
    assert "Add new people to the data, or lower split.folds" in message


def test_the_papers_network_is_fine_tuned_by_its_own_recipe(sets, run):
    line = ["train", *sets.data, *BRIEF, f"init={run}", "run_dir=out"]
    assert "add recipe=paper" in refusal(*line)
    command(*line, "recipe=paper")
    assert load_model("out").description.model == load_model(run).description.model


@pytest.mark.parametrize("override", ["model=vgg", "model.width=0.5", "render.texture=true"])
def test_the_model_and_its_input_are_the_starts(sets, robust_run, override):
    message = refusal("train", *sets.data, *BRIEF, f"init={robust_run}", override)
    assert f"leave out {override}" in message


def test_the_features_are_what_the_last_layers_turn_into_the_verdict(sets, any_run):
    model, scans = load_model(any_run, "cpu"), [sets.mesh, sets.grid]
    features = torch.from_numpy(model.embed(scans))
    last = [m for m in model.model.modules() if getattr(m, "out_features", 0) == 7]
    logits = [layer(own) for layer, own in zip(last, features.chunk(len(last), 1), strict=True)]
    said = (sum(logits) / len(last) / model.description.temperature).softmax(1).detach().numpy()
    expected = [list(each.probabilities.values()) for each in model.predict(scans)]
    assert said == pytest.approx(np.array(expected), abs=1e-5)
    with pytest.raises(InputError, match="gone.obj"):
        model.embed([sets.mesh, "gone.obj"])

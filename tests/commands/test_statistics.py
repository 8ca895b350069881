import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fer3dnet
from fer3dnet.core.calibration import fitted_temperature
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.files import write_csv
from fer3dnet.training.task import ExpressionTask
from tests.commands.calibration import best_temperature
from tests.helpers import PROJECT, TINY, command, read_csv, read_json

STORED = PROJECT / "tests/stored/run-format-1"


def write_run(folder, right, people=None, seed=0, fold=None, kernel=3, label="paper", root="/set"):
    """Store a run as 0.2.0 did, given for each person whether each class was right, or None."""
    shutil.copytree(STORED, folder, ignore=shutil.ignore_patterns("*.ckpt"))
    state, metrics = read_json(STORED / "run.json"), read_json(STORED / "metrics.json")
    identity = state["identity"]
    identity["seed"], identity["model"]["kernel_size"] = seed, kernel
    for group, kind in (("synthesis", "trios"), ("render", "frontal"), ("model", "vgg")):
        identity[group]["kind"] = kind
    identity["training"]["label_smoothing"] = 0
    identity["split"] |= {"seed": seed, "only": fold}
    rows = [["part", "file", "subject", "level", "truth", "emotion", *EMOTIONS, "error"]]
    for person, own in zip(range(len(right)) if people is None else people, right, strict=True):
        for truth, is_right in enumerate(own):
            file, said = f"{root}/{person}/{truth}.obj", truth - (not is_right)
            answer = [f"s{person}", None, EMOTIONS[truth], EMOTIONS[said], *np.eye(7)[said], None]
            rows.append(["test", file, *([None] * 11 + ["cut"] if is_right is None else answer)])
    score = np.mean([answer for answer in np.ravel(right) if answer is not None])
    metrics["test"] |= {"accuracy": score, "balanced_accuracy": score, "intervals": None}
    write_csv(Path(folder, "predictions.csv"), rows)
    Path(folder, "run.json").write_text(json.dumps(state | {"format_version": 2, "label": label}))
    Path(folder, "metrics.json").write_text(json.dumps(metrics))


def compare(*folders):
    command("compare", *folders, "-o", "table.md")
    lines = Path("table.md").read_text("utf-8").splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def numbers(text):
    return [float(number) for number in re.findall(r"[-+]?\d+\.?\d*", text)]


def test_more_rounds_on_the_same_people_add_no_certainty():
    rng = np.random.default_rng(0)
    right = rng.random((60, 7)) < rng.uniform(0.5, 1, (60, 1))
    tested = [people for _ in range(4) for people in np.split(rng.permutation(60), 5)]
    for fold, people in enumerate(tested):
        write_run(f"rounds/{fold // 5}/{fold}", right[people], people, fold=fold)
    (one,), (four,) = compare("rounds/0"), compare("rounds")
    assert one["95% interval"] == four["95% interval"]
    student = 2.001 * 100 * right.mean(1).std(ddof=1) / np.sqrt(60)
    assert np.ptp(numbers(four["95% interval"])) / 2 == pytest.approx(student, rel=0.03)


def test_two_seeds_that_agree_on_five_people_prove_nothing():
    right = np.tri(5, 7, 2, bool)
    better = right.copy()
    better[0, -1] = True
    for seed in (0, 1):
        write_run(f"a/{seed}", right, seed=seed)
        write_run(f"b/{seed}", better, seed=seed, kernel=5)
    row = compare("a", "b")[1]
    # One of five people gains 1/7: Student's t is 1, with four degrees of freedom.
    assert (row["Paired difference"], row["p"]) == ("+2.9 (-5.1 to 10.8)", "0.374")


def test_seeds_that_disagree_widen_the_interval():
    luck = np.random.default_rng(0).random((40, 7))
    for seed, skill in enumerate((0.55, 0.75, 0.95)):
        write_run(f"apart/{seed}", luck < skill, seed=seed)
        write_run(f"alike/{seed}", luck < 0.75, seed=seed)
    apart, alike = (np.ptp(numbers(compare(f)[0]["95% interval"])) for f in ("apart", "alike"))
    assert apart > 4 * alike


def test_runs_of_other_splits_and_places_are_paired_on_the_scans_that_they_share():
    right = np.tri(8, 7, dtype=bool)
    write_run("a", right[:6], range(6))
    write_run("b", right[3:], range(3, 8), seed=1, kernel=5, root="/scratch/set")
    difference = compare("a", "b")[1]["Paired difference"]
    assert re.fullmatch(r"\+0\.0 \(-(.+) to \1\) on 21 shared scans", difference)


def test_the_csv_holds_numbers():
    write_run("a", np.tri(6, 7, 1, bool))
    write_run("b", np.tri(6, 7, 0, bool), kernel=5)
    command("compare", "a", "b", "-o", "table.csv")
    row = read_csv("table.csv")[1]
    assert row.pop("Reference") == "model.kernel_size=3"
    figures = {name: float(cell) for name, cell in list(row.items())[2:] if cell}
    assert figures["Balanced accuracy, %"] == 50
    assert figures["Paired difference"] == pytest.approx(-100 / 7, abs=1e-3)
    assert figures["Difference low"] < figures["Paired difference"] < figures["Difference high"] < 0
    assert 0 < figures["p"] < 0.05


def test_the_latex_compiles_whatever_the_labels():
    latin = "".join(map(chr, range(0xA0, 0x180)))
    for kernel, label in enumerate(["[a] 50% & b_c", "*Größe, γ=2 <大>", latin]):  # noqa: RUF001
        write_run(f"runs/{kernel}", np.tri(3, 7, dtype=bool), kernel=kernel, label=label)
    command("compare", "runs", "-o", "table.tex")
    table = Path("table.tex").read_text("utf-8")
    assert "\n{[}a] 50\\% \\& b\\_c &" in table
    assert "\n{*}Größe, $<$U+03B3$>$=2" in table
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\begin{document}\input{table}\end{document}"
        subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", page], check=True)


def test_a_run_of_folds_has_one_report_one_table_of_answers_and_one_interval(folds):
    rows = [row for row in read_csv(folds / "predictions.csv") if row["part"] == "test"]
    assert (len(rows), len({row["subject"] for row in rows})) == (42, 6)
    assert {row["fold"] for row in rows} == {"fold-000", "fold-001", "fold-002"}
    whole = read_json(folds / "metrics.json")["test"]
    each = [read_json(path)["test"]["confusion"] for path in folds.glob("*/metrics.json")]
    assert whole["confusion"] == np.sum(each, 0).tolist()
    interval = whole["intervals"]["macro_f1"]
    shown = "{:.1f} to {:.1f}".format(*100 * np.array(interval))
    assert shown in (folds / "report.html").read_text("utf-8")
    for given in ([folds], sorted(folds.glob("fold-*"))):
        (row,) = compare(*given, "--metric", "macro_f1")
        assert (row["95% interval"], row["Answers"]) == (shown, "42")


def test_evaluate_repeats_a_fold_on_its_own_people_and_landmarks(folds):
    command("evaluate", f"checkpoint={folds / 'fold-001'}", "run_dir=out")
    for name in ("split.json", "predictions.csv"):
        assert Path("out", name).read_bytes() == (folds / "fold-001" / name).read_bytes()


def test_scans_that_fail_are_wrong_answers(run, sets, capsys):
    split = read_json(run / "split.json")
    for subject in split["test"] + split["val"]:
        shutil.copytree(sets.studio / subject, Path("set", subject))
    line = ["evaluate", f"checkpoint={run}", "cross=bu3dfe", "cross.root=set"]
    command(*line, "run_dir=whole")
    wrong = [row for row in read_csv("whole/predictions.csv") if row["truth"] != row["emotion"]]
    for row in wrong[:6]:
        Path(row["file"]).write_text("#VRML V2.0 utf8")
    command(*line, "run_dir=damaged")
    before, after = (read_json(f"{name}/metrics.json")["cross"] for name in ("whole", "damaged"))
    for name in ("accuracy", "balanced_accuracy", "count", "recall"):
        assert before[name] == after[name]
    said = "6 failed and count as wrong; left out 7 scans (all of 1 subject)"
    assert said in capsys.readouterr().out
    assert said in Path("damaged/report.html").read_text("utf-8")
    row = compare("whole", "damaged")[1]
    assert re.fullmatch(r"\+0\.0 \(-(.+) to \1\)", row["Paired difference"])
    assert (row["Failed"], row["Left out"]) == ("6", "7 scans (all of 1 subject)")


def test_the_failures_of_a_stored_run_are_wrong_answers_too():
    write_run("a", [[True] * 5 + [False] * 2] * 3)
    write_run("b", [[True] * 5 + [None] * 2] * 3, kernel=5)
    first, second = compare("a", "b", "--metric", "accuracy")
    assert first["Accuracy, %"] == second["Accuracy, %"] == "71.4"
    assert (second["Paired difference"][:4], second["Failed"]) == ("+0.0", "6")


def test_both_recipes_are_calibrated_on_validation(run, robust_run):
    paper, robust = (
        [row for row in read_csv(each / "predictions.csv") if row["part"] == "val"]
        for each in (run, robust_run)
    )
    assert best_temperature(robust) == pytest.approx(1, abs=0.05)
    # So brief a run may do no better than guessing, and then has no best temperature to search for.
    temperature = fer3dnet.load_model(run).description.temperature
    logits = temperature * np.log([[float(row[name]) for name in EMOTIONS] for row in paper])
    labels = np.array([EMOTIONS.index(row["truth"]) for row in paper])
    assert 1 != temperature == pytest.approx(fitted_temperature(logits, labels), rel=0.05)


def test_trios_draw_classes_equally_however_many_levels_they_have(sets, monkeypatch):
    groups = {"NE00": "neutral,", "HA03": "happy,1", "SU03": "happy,2"}
    rows = [
        f"{path},{path.parent.name},{group}"
        for code, group in groups.items()
        for path in sets.studio.rglob(f"*{code}*.wrl")
    ]
    Path("list.csv").write_text("\n".join(["file,subject,emotion,level", *rows]), "utf-8")
    labels, step = [], ExpressionTask.training_step
    monkeypatch.setattr(
        ExpressionTask,
        "training_step",
        lambda self, batch, at: labels.extend(batch["label"].tolist()) or step(self, batch, at),
    )
    command("train", "data=manifest", "data.root=list.csv", *TINY, "run_dir=out")
    assert np.bincount(labels).tolist() == [28, 28]


def test_the_ablation_changes_only_the_mixing_of_the_maps(capsys):
    def settings(row):
        command("train", f"ablation={row}", "run_dir=out", "--cfg", "job")
        return set(capsys.readouterr().out.splitlines())

    changed = settings("5b_real_maps") - settings("5_maps")
    assert changed == {"label: The same maps, of real scans only", "  choice: single"}

import json
import shutil
import unicodedata
from pathlib import Path

import pytest
import torch

from fer3dnet.core.cache import digest
from tests.helpers import TINY, command, read_csv, read_json, refusal


def write_manifest(name, rows, header="file,subject,emotion"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
    return name


def copy(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def scan(sets, subject, code):
    return next((sets.studio / subject).glob(f"*_{code}*.wrl"))


def scored_files(checkpoint, manifest):
    line = ["cross=manifest", f"cross.root={manifest}", f"run_dir={manifest}.out"]
    command("evaluate", f"checkpoint={checkpoint}", *line)
    return {Path(row["file"]) for row in read_csv(f"{manifest}.out/predictions.csv")}


@pytest.fixture(scope="module")
def licensed(sets, tmp_path_factory):
    """A run on level 3 of a copy that passes for BU-3DFE, whose scans of fear become level 1."""
    root = tmp_path_factory.mktemp("licensed")
    shutil.copytree(sets.studio, root / "set", ignore=shutil.ignore_patterns("*.txt", "*.bmp"))
    for path in root.rglob("*FE03*"):
        path.rename(path.with_name(path.name.replace("FE03", "AN01")))
    command("train", "data=bu3dfe", f"data.root={root / 'set'}", *TINY, f"run_dir={root / 'run'}")
    return root


@pytest.mark.parametrize("listing", ["same names", "other names", "moved and unnamed"])
def test_a_licensed_sets_people_are_known_in_any_listing(licensed, listing):
    paths = sorted(licensed.rglob("*AN01*.wrl"))
    if listing == "moved and unnamed":
        moved = [Path(shutil.copy(path, ".")).absolute() for path in paths]
        manifest = write_manifest("list.csv", [(path, "anger") for path in moved], "file,emotion")
    else:
        prefix = "x" * (listing == "other names")
        manifest = write_manifest("list.csv", [(p, prefix + p.parent.name, "anger") for p in paths])
    scored = {path.name[:5] for path in scored_files(licensed / "run", manifest)}
    assert scored == set(read_json(licensed / "run/split.json")["test"])


def test_a_person_has_the_hash_that_earlier_checkpoints_store(licensed):
    section = torch.load(licensed / "run/best.ckpt", weights_only=True)["fer3dnet"]
    assert "F0004" in section["provenance"]["split"]["train"]
    assert "1d90069ffb1c2dd2" in section["provenance"]["fingerprints"]["train"]


def test_one_person_cannot_be_pooled_under_two_names(licensed):
    rows = [(path, path.parent.name, "anger") for path in sorted(licensed.rglob("*AN01*.wrl"))]
    pool = ["+data@pool.b=manifest", f"pool.b.root={write_manifest('list.csv', rows)}"]
    line = ["train", "data=bu3dfe", f"data.root={licensed / 'set'}", *pool, *TINY]
    assert "both hold F0001" in refusal(*line)


def test_own_people_have_one_identity_in_any_spelling_and_session(sets, run):
    split, rows, later = read_json(run / "split.json"), [], {}
    for subject in (name for names in split.values() for name in names):
        name = f"José {subject}"
        spellings = name, unicodedata.normalize("NFD", name), name.replace(" ", "\N{NBSP}")
        for code, emotion, spelling in zip(
            ("NE", "HA", "SU"), ("neutral", "happy", "surprise"), spellings, strict=True
        ):
            copy(scan(sets, subject, code), file := f"lab/{name}/monday/{code}.wrl")
            rows.append((file, spelling, emotion))
        later[subject] = Path(f"lab/{name}/friday/1.wrl").absolute()
        copy(scan(sets, subject, "FE"), later[subject])
    listed = {part: [f"José {name}" for name in names] for part, names in split.items()}
    Path("split.json").write_text(json.dumps(listed))
    data = ["data=manifest", f"data.root={write_manifest('first.csv', rows)}"]
    command("train", *data, "split=file", "split.path=split.json", *TINY, "run_dir=out")
    metrics = read_json("out/metrics.json")
    assert (metrics["train"]["count"], metrics["test"]["count"]) == (12, 9)
    assert metrics["test"]["subjects"] == 3
    manifest = write_manifest("later.csv", [(p, "happy") for p in later.values()], "file,emotion")
    assert scored_files("out", manifest) == {later[subject] for subject in split["test"]}


def test_numbers_that_a_spreadsheet_has_rewritten_are_the_same_people_and_classes(sets):
    rows, later = [], []
    for number, folder in enumerate(sorted(sets.studio.glob("[FM]0*"))):
        for code in ("NE", "HA", "SU"):
            copy(scan(sets, folder.name, code), f"{number}{code}.wrl")
        label = "1.0" if number % 2 else "1"
        rows += [(f"{number}NE.wrl", f"00{number}", 0), (f"{number}HA.wrl", number, label)]
        later.append((f"{number}SU.wrl", f"{number}.00", "01"))
    listed = {"train": ["0", "1", "02", "3.0", "004"], "val": ["5"], "test": ["6", "7"]}
    Path("split.json").write_text(json.dumps(listed))
    data = ["data=manifest", f"data.root={write_manifest('first.csv', rows)}", "data.only=[0,1.0]"]
    command("train", *data, "split=file", "split.path=split.json", *TINY, "run_dir=out")
    metrics = read_json("out/metrics.json")
    assert metrics["classes"] == ["0", "1"]
    assert (metrics["train"]["count"], metrics["test"]["count"]) == (10, 4)
    scored = scored_files("out", write_manifest("later.csv", later))
    assert {path.name for path in scored} == {"6SU.wrl", "7SU.wrl"}


def test_an_earlier_checkpoints_007_is_known_as_7(sets, run):
    content = torch.load(run / "best.ckpt", weights_only=True)
    content["fer3dnet"]["format_version"] = 4
    content["fer3dnet"]["provenance"]["fingerprints"]["train"] = [digest(Path.cwd(), "007")[:16]]
    torch.save(content, "old.ckpt")
    for number in (7, 70):
        copy(sets.grid, f"{number}.bnt")
    manifest = write_manifest("list.csv", [(f"{n}.bnt", n, "neutral") for n in (7, 70)])
    assert {path.name for path in scored_files("old.ckpt", manifest)} == {"70.bnt"}


@pytest.mark.parametrize("pattern", ["(.+)", r"(\w+_[a-z]+)_"])
def test_a_pattern_that_finds_scans_and_not_people_is_refused(pattern):
    for name in ("happy/ann_happy_1", "happy/ann_happy_2", "sad/ann_sad_1", "sad/bob_sad_1"):
        copy(__file__, f"set/{name}.obj")
    line = ["prepare", "data=folder", "data.root=set", f"data.subject_pattern={pattern}"]
    assert "no subject with two classes" in refusal(*line)


def test_a_folder_of_an_untrained_class_is_named(sets, run, capsys):
    for folder in ("happy", "hapy"):
        copy(sets.grid, f"set/{folder}/1.bnt")
    command("evaluate", f"checkpoint={run}", "cross=folder", "cross.root=set", "run_dir=out")
    assert read_json("out/metrics.json")["cross"]["skipped"] == {"of untrained classes": 1}
    assert "left out 1 scan (all of hapy)" in capsys.readouterr().out


def test_bu4dfe_sequences_may_start_at_their_peak(sets, run):
    subject = read_json(run / "split.json")["test"][0]
    sequences = {"Angry": ("AN", "NE"), "Happy": ("NE", "HA", "NE"), "Surprise": ("SU", "NE", "SU")}
    for emotion, codes in sequences.items():
        for frame, code in enumerate(codes):
            copy(scan(sets, subject, code), f"set/F001/{emotion}/{frame:03d}.wrl")
    copy(__file__, "set/F001/Fear/000.wrl")
    line = ["cross=bu4dfe", "cross.root=set", "cross.frames=1", "run_dir=out"]
    command("evaluate", f"checkpoint={run}", *line)
    rows = {row["truth"]: row for row in read_csv("out/predictions.csv")}
    for truth in ("neutral", "anger", "happiness", "surprise"):
        shown = scan(sets, subject, truth[:2].upper())
        assert Path(rows[truth]["file"]).read_bytes() == shown.read_bytes()
    assert rows["fear"]["error"]

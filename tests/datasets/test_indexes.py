import shutil
from pathlib import Path

import numpy as np
import pytest

from fer3dnet import InputError
from fer3dnet.core.cache import Cache
from fer3dnet.core.mesh import grid_polygons
from fer3dnet.datasets import BU3DFE, BU4DFE, Bosphorus, Demo, Folder, Manifest
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.scans.vrml import format_vrml
from fer3dnet.simulate.scanner import STUDIO

MANIFEST = "file,subject,emotion,level\na/José 1.obj,p1,happy,2\nb.ply,p2,Neutral,\n"


def index_of(kind, *names, root="set", **settings):
    for path in (Path("set", name) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return kind(root, **settings).index(Cache())


def facts(index):
    return [(r.subject, r.label, r.level, r.landmarks is not None) for r in index.records]


def test_bu3dfe_uses_cropped_meshes_at_the_chosen_levels_and_counts_the_rest():
    index = index_of(
        BU3DFE,
        "disc1/F0001/F0001_AN02WH_F3D.wrl",
        "disc1/F0001/F0001_AN02WH_F3D.bnd",
        "disc1/F0001/F0001_AN02WH_RAW.wrl",
        "disc1/F0001/F0001_AN04WH_F3D.wrl",
        "disc1/m0001/m0001_ne00la_f3d.WRL",
        "disc1/m0001/M0001_NE00LA_F3D.BND",
        "old/F0001_AN02WH_F3D.wrl",
        "old/mine.wrl",
        levels=(2, 3),
    )
    assert facts(index) == [("F0001", "anger", 2, True), ("M0001", "neutral", None, True)]
    assert index.skipped == {
        "uncropped RAW meshes": 1,
        "at other levels": 1,
        "with the name of an earlier file": 1,
        "not named as in this dataset": 1,
    }
    assert not index.simulated


def test_bosphorus_never_takes_a_pose_action_unit_or_occlusion_for_neutral():
    labels = "N_N_0 N_N_3 E_HAPPY_0 YR_R30_0 PR_U_0 LFAU_9_0 CAU_A26A12lw_0 O_EYE_0 IGN_INV_0"
    index = index_of(Bosphorus, *(f"BosphorusDB_p1/bs007/bs007_{x}.bnt" for x in labels.split()))
    assert [r.label for r in index.records] == ["happiness", "neutral", "neutral"]
    assert index.subjects == ["bs007"]
    assert index.skipped.total() == 6


def test_a_second_take_does_not_make_a_subject_complete():
    five = ["ANGER_0", "DISGUST_0", "FEAR_0", "HAPPY_0", "SADNESS_0"]
    names = [f"bs000_E_{x}.bnt" for x in (*five, "HAPPY_1")]
    names += [f"bs001_E_{x}.bnt" for x in (*five, "SURPRISE_0")]
    assert index_of(Bosphorus, *names, complete_subjects=True).subjects == ["bs001"]


def test_bu4dfe_uses_the_frames_furthest_from_neutral_whatever_the_heads_pose():
    model, rng = load_head_model(), np.random.default_rng(0)
    jaw = model.expression[model.expression_names.index("jawOpen")]
    (folder := Path("set/F001/Surprise")).mkdir(parents=True)
    for frame, opening in enumerate([0, 0.05, 0.5, 0.6, 0.1, 0]):
        grid, _ = STUDIO.scan(model, model.neutral + opening * jaw, rng)
        valid = np.isfinite(grid[..., 2])
        (folder / f"{frame:03d}.wrl").write_text(format_vrml(grid[valid], grid_polygons(valid)))
    index = index_of(BU4DFE, "BND/F001/Surprise/003.bnd", "F001/Surprise/006.wrl", frames=2)
    assert [(r.path.stem, r.label, r.landmarks is not None) for r in index.records] == [
        ("000", "neutral", False),
        ("002", "surprise", False),
        ("003", "surprise", True),
    ]
    assert index.skipped.total() == 4


def test_a_folder_names_subjects_only_when_told_how():
    names = "Happy/ann/1.obj", "sad/ann/1.ply", "sad/ann/1.jpg", "contempt/ann/1.obj"
    assert [r.subject for r in index_of(Folder, *names).records] == [None] * 3
    index = index_of(Folder, subject_pattern="^([^/]+)/")
    assert facts(index) == [
        ("ann", name, None, False) for name in ("happiness", "contempt", "sadness")
    ]
    assert (index.classes, index.skipped) == (("happiness", "sadness", "contempt"), {})
    with pytest.raises(InputError, match="1.obj: subject_pattern .* finds no subject"):
        index_of(Folder, subject_pattern=r"s\d+")


def test_a_pattern_finds_one_person_however_their_accents_are_stored():
    names = "happy/Jos\u00e9 1.obj", "sad/Jose\u0301 2.obj"
    assert len(index_of(Folder, *names, subject_pattern=r"^\w+").subjects) == 1


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace("file,subject,emotion", "File, SUBJECT ,Emotion"),
        MANIFEST.replace(",", ";"),
        MANIFEST.replace(",", "\t"),
        MANIFEST.replace("\n", "\n\n,,,\n"),
        "My scans, 2026\n\n" + MANIFEST,
        MANIFEST.replace("a/", "a\\").replace(",2", ",2.0"),
    ],
    ids=range(8),
)
def test_a_manifest_reads_the_same_however_it_is_saved(text, tmp_path):
    Path("list.csv").write_bytes(text.encode())
    index = index_of(Manifest, root="list.csv")
    assert facts(index) == [("p1", "happiness", 2, False), ("p2", "neutral", None, False)]
    assert index.records[0].path == tmp_path / "a" / "José 1.obj"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MANIFEST.replace("happy", ""), "line 2 has no label"),
        (MANIFEST.replace("happy", "Error"), "'error' cannot be a class"),
        (MANIFEST.replace("p2", ""), "line 3 has no subject"),
        (MANIFEST.replace("p2", "P1"), "differ only in letter case"),
        (MANIFEST.replace(",2", ",high"), "line 2 has the level"),
        (MANIFEST + "b.ply,p3,sad,1\n", "lines 3 and 4 both list"),
        (MANIFEST.replace("José", "José,"), "more cells"),
        (MANIFEST.replace("emotion", "mood"), "needs a header"),
        (MANIFEST.replace("p2", "1.23E+11"), "line 3 has 1.23E.11, .* format the column as text"),
        (MANIFEST.replace("p1", "1.10").replace("p2", "1.1"), "lines 2 and 3 have 1.10 and 1.1"),
        (MANIFEST.replace("p1", '"1,234"').replace("p2", "1234"), "lines 2 and 3 .* one number"),
        (MANIFEST.replace("p1", '"1,000"').replace("p2", "1"), "lines 2 and 3 .* one number"),
        ("file,label\na.ply,1E+00\nb.ply,1", "lines 2 and 3 .* one number"),
        ("file,label\na.ply,0.5\nb.ply,0.50", "lines 2 and 3 .* one number"),
        ("file,label,emotion\na.ply,pain,sad", "line 2 has the label 'pain' .* rename or delete"),
        ("file,label,emotion\na.ply,0,sad\nb.ply,1,sad", "line 3 has the label '1'"),
        ("file,label,emotion\na.ply,0,sad\nb.ply,0,happy", "line 3 has the label '0'"),
    ],
    ids=range(17),
)
def test_a_doubtful_manifest_is_refused(text, cause):
    Path("list.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=f"list.csv: .*{cause}"):
        index_of(Manifest, root="list.csv")


@pytest.mark.parametrize("labels", [("Happiness", ""), ("4", "0")])
def test_a_label_may_repeat_or_number_the_emotion(labels):
    Path("list.csv").write_text("file,label,emotion\na.ply,{},happy\nb.ply,{},sad".format(*labels))
    assert Manifest("list.csv").classes == ("happiness", "sadness")


def test_a_whole_number_is_one_subject_or_class_however_it_is_written():
    cells = ["007;1", "7;1.0", "7.0;01", "7,0;-1,00", "70;-1", "0;10", "000;10.0"]
    rows = [f"{number}.ply;{each}" for number, each in enumerate(cells)]
    Path("list.csv").write_text("\n".join(["file;subject;label", *rows]))
    index = index_of(Manifest, root="list.csv")
    assert [record.subject for record in index.records] == ["007"] * 4 + ["70", "0", "0"]
    assert index.classes == ("-1", "01", "10")
    for only in (1, 1.0, "1.0"):
        assert len(index_of(Manifest, root="list.csv", only=[only]).records) == 3


def test_pooled_sets_keep_namesakes_apart():
    index = index_of(Bosphorus, "bs000_N_N_0.bnt")
    assert index.pooled({"lab": index}).subjects == ["bs000", "lab/bs000"]


def test_simulated_sets_say_so_even_in_part(sets):
    shutil.copytree(sets.studio, "copy")
    assert index_of(BU3DFE, root="copy/F0001").simulated


def test_a_set_is_simulated_if_it_is_marked_or_said_to_be_and_never_by_its_folders_names():
    Path("set/truth").mkdir(parents=True)
    assert not index_of(Bosphorus, "field/bs000/bs000_N_N_0.bnt", root="set/field").simulated
    assert index_of(Bosphorus, root="set/field", simulated=True).simulated
    assert index_of(Bosphorus, "SIMULATED.txt", root="set/field").simulated


def test_the_demo_needs_no_files_and_a_person_is_the_same_among_any_number():
    one, two = (Demo(simulated_subjects=n).index(Cache("cache")) for n in (1, 2))
    assert one.simulated
    assert one.records == two.records[: len(one.records)]
    assert np.array_equal(one.records[1].read().vertices, two.records[1].read().vertices)
    assert not list(Cache("cache").files())

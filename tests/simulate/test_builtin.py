import pickletools
import re
from zipfile import ZipFile

import hydra
import pytest
from omegaconf import OmegaConf

from benchmarks.builtin import summary
from benchmarks.make_benchmark import write_field
from fer3dnet import load_model
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.datasets import Bosphorus
from fer3dnet.inference.loading import checkpoint_file
from tests.helpers import NARROW, PROJECT, SMALL, command, read_csv

# Model-labelled. Nothing was trained or chosen on these scans.
PEOPLE = {
    "menpo_james/james.obj": "neutral",
    "meshmonk/DemoFace_10K.obj": "neutral",
    "lee_perry_smith/LeePerrySmith.glb": "neutral",
    "hrtf_head/head.ply": "neutral",
    "facemorph/face.ply": "neutral",
    "vtk_fran/fran.ply": "happiness",
    "pcl_person/person.pcd": "neutral",
}


@pytest.fixture(scope="module")
def builtin():
    return load_model(device="cpu")


def test_the_weights_are_small_and_name_no_folder():
    path = checkpoint_file("builtin")
    assert path.stat().st_size <= 6_000_000
    with ZipFile(path) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("data.pkl"))
        texts = [text for _, text, _ in pickletools.genops(archive.read(name))]
    assert "ict_facekit.npz" in texts
    assert [text for text in texts if re.match(r"[/~]|\w:\\", str(text))] == []


def test_the_weights_came_from_todays_experiment(builtin):
    with hydra.initialize_config_module("fer3dnet.conf", version_base="1.3"):
        config = hydra.compose("train", ["experiment=builtin", "run_dir=out"])
    today, trained = OmegaConf.to_container(config, resolve=True), builtin.provenance["config"]
    for group in ("synthesis", "model", "split"):
        assert trained[group].items() >= today[group].items()
    assert trained["data"]["simulated_subjects"] == today["data"]["simulated_subjects"]
    assert (builtin.classes, builtin.provenance["simulated"]) == (EMOTIONS, True)


def test_the_experiment_trains_with_a_source_left_out():
    fewer = ["data.sources=[makehuman,gnm]", "data.simulated_subjects=7", "split.train=0.8"]
    command("train", "experiment=builtin", *fewer, *SMALL, *NARROW, "run_dir=out")
    assert load_model("out", "cpu").takes_reference


def test_it_reads_the_benchmarks_scans_alone_and_against_a_reference(builtin, tmp_path):
    (tmp_path / "truth").mkdir()
    write_field(tmp_path, 0, seed=0, textured=False)
    records = Bosphorus(tmp_path / "field").index(Cache()).records
    assert len(records) == 9
    rest = next(record.path for record in records if record.label == "neutral")
    for neutral in (None, rest):
        answers = builtin.predict([record.path for record in records], neutral)
        assert sum(a.emotion == r.label for a, r in zip(answers, records, strict=True)) >= 6


def test_it_is_right_on_as_many_real_people_as_the_model_card_says(builtin, real_data):
    answers = builtin.predict([real_data / name for name in PEOPLE])
    assert sum(a.emotion == e for a, e in zip(answers, PEOPLE.values(), strict=True)) >= 5


def test_it_calls_a_mannequin_neutral_unless_in_profile(builtin, real_data):
    answers = builtin.predict(sorted(real_data.glob("mannequin/*.ply"))[2:])
    assert [answer.emotion for answer in answers] == ["neutral"] * 6


@pytest.mark.parametrize("name", ["builtin_without_ict_field", "builtin_without_gnm"])
def test_the_model_card_gives_the_figures_of_the_raw_results(name):
    told = summary(read_csv(PROJECT / f"benchmarks/results/{name}.csv"))
    mean = re.search(r"mean: (.*?\))", told)[1]
    assert mean in (PROJECT / "docs/model_card.md").read_text("utf-8")

import pickle
import shutil

import numpy as np
import pytest

from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.errors import InputError
from fer3dnet.datasets import Demo, Population, demo
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.model import EMBEDDED
from fer3dnet.simulate.habits import DU_RATES, draw_acting
from fer3dnet.simulate.people import Person, person
from fer3dnet.simulate.sources import EMBEDDED_SOURCES, UNITS, load_source
from tests.helpers import PROJECT

ICT = str(PROJECT / "benchmarks/heads/ict_facekit.npz")
INNER_BROW, CORNER, TOP_RIM, LOW_RIM = 22, 54, 62, 66


def marks(source, vertices):
    return source.on_face(vertices)[face_model().landmarks]


def changed_model(**changes):
    with np.load(EMBEDDED) as arrays:
        np.savez(
            "model.npz", **{k: changes.get(k, lambda same: same)(v) for k, v in arrays.items()}
        )
    return Population(sources=("model.npz",), simulated_subjects=1)


@pytest.mark.parametrize("name", [*EMBEDDED_SOURCES, ICT], ids=["makehuman", "gnm", "ict"])
@pytest.mark.parametrize(
    ("unit", "landmark", "axis", "least_mm", "still"),
    [
        (1, INNER_BROW, 1, 2, CORNER),
        (4, INNER_BROW, 1, -2, CORNER),
        (12, CORNER, 1, 4, INNER_BROW),
        (15, CORNER, 1, -2, INNER_BROW),
        (20, CORNER, 0, 2, INNER_BROW),
        (27, LOW_RIM, 1, -14, INNER_BROW),
    ],
)
def test_a_unit_moves_its_own_part_of_the_face(name, unit, landmark, axis, least_mm, still):
    source = load_source(name)
    moves = marks(source, source.moved(source.units[:, UNITS.index(unit)].mean(0)))
    assert moves[landmark, axis] / least_mm > 1
    assert np.linalg.norm(moves[still]) < 1


def test_matching_finds_a_moved_copy_of_the_embedded_face(tmp_path):
    changed_model(neutral=lambda points: 1.1 * points + [5, -20, 40])
    source, face = load_source(str(tmp_path / "model.npz")), face_model()
    misses = np.linalg.norm(source.on_face(source.neutral) - face.neutral, axis=1)
    assert np.median(misses) < 0.3
    assert misses[face.landmarks].max() < 1.5


def test_a_borrowed_motion_parts_the_lips():
    own, other = load_source("gnm"), load_source(ICT)
    borrowed = other.on_face(other.moved(other.units[0, UNITS.index(27)]))
    moves, wanted = marks(own, own.from_face @ borrowed), borrowed[face_model().landmarks]
    gap, wanted_gap = (each[TOP_RIM, 1] - each[LOW_RIM, 1] for each in (moves, wanted))
    assert gap > 0.75 * wanted_gap > 10


def test_people_mostly_show_the_units_that_both_studies_found():
    rng = np.random.default_rng(0)
    shown = np.mean([draw_acting(rng, True) > 0 for _ in range(200)], 0)
    assert not shown[0].any()
    for emotion, unit in zip(EMOTIONS[1:], (4, 9, 20, 12, 15, 2), strict=True):
        assert unit in DU_RATES[emotion]
        assert shown[EMOTIONS.index(emotion), UNITS.index(unit)] > 0.7


def test_a_scan_depends_only_on_its_record():
    records = Population(simulated_subjects=2).index(Cache()).records
    assert len({record.content for record in records}) == len(records) == 16
    first = records[3].read()
    assert not np.array_equal(records[0].read().vertices, records[1].read().vertices)
    person.cache_clear()
    assert np.array_equal(pickle.loads(pickle.dumps(records[3])).read().vertices, first.vertices)


def test_leaving_a_source_out_keeps_the_other_scans_wherever_its_file_lies():
    def contents(*names, **settings):
        return {
            r.content for r in Population(sources=names, simulated_subjects=2, **settings).records()
        }

    shutil.copy(ICT, "copy.npz")
    every = contents("makehuman", "gnm", ICT)
    pairs = contents("gnm", "makehuman"), contents("copy.npz", "makehuman"), contents("gnm", ICT)
    assert every == set.union(*pairs)
    assert len(every) == 3 * 16
    assert not every & contents("makehuman", "gnm", population_seed=1)


def test_people_without_gnm_never_read_it(monkeypatch):
    for module in ("sources", "gnm_units", "heads"):
        monkeypatch.setattr(f"fer3dnet.simulate.{module}.load_gnm", None)
    sitter = Person(*map(load_source.__wrapped__, ["makehuman", ICT]), (0, 0))
    assert len(sitter.scan("anger").vertices) > 1000


def test_no_population_has_the_demos_people(monkeypatch):
    seeds = []
    monkeypatch.setattr(demo, "person", lambda *facts: seeds.append(facts[1]) or person(*facts))
    for scanner in ("studio", "field"):
        assert len(next(iter(Demo(scanner=scanner).records())).read().vertices) > 3000
        with pytest.raises(ValueError, match="population_seed"):
            Population(population_seed=seeds[-1])
    assert len(set(seeds)) == 2


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"expression_names": lambda names: np.char.replace(names, "jawOpen", "x")}, "no shape"),
        ({"triangles": lambda corners: corners[:, ::-1]}, "must face outward"),
        ({"neutral": lambda points: points / 1000}, "in millimetres"),
    ],
)
def test_an_unfit_head_model_is_refused_by_name(changes, reason):
    with pytest.raises(InputError, match=f"model.npz.*{reason}"):
        changed_model(**changes).index(Cache())


@pytest.mark.parametrize(("names", "reason"), [(("gnm", "gnm"), "twice"), (("gmn",), "gmn")])
def test_a_wrong_list_of_sources_is_refused(names, reason):
    with pytest.raises(InputError, match=reason):
        Population(sources=names).index(Cache())

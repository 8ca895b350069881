import json
from pathlib import Path

import pytest

from fer3dnet import InputError
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.splits import SplitSettings, make_splits

PEOPLE = [f"s{number:02d}" for number in range(100)]


def splits(people=PEOPLE, **settings):
    index = Index([Record(Path("scan"), person, label) for person in people for label in "ab"])
    return make_splits(index, SplitSettings(**settings))


@pytest.mark.parametrize(
    ("share", "sizes"), [(0.6, (51, 9, 40)), (0.8, (68, 12, 20)), (0.9, (76, 14, 10))]
)
def test_a_ratio_takes_validation_from_the_training_share(share, sizes):
    (split,) = splits(kind="ratio", train=share)
    assert (len(split.train), len(split.val), len(split.test)) == sizes
    assert sorted(split.train + split.val + split.test) == PEOPLE


def test_the_seed_alone_sets_the_split():
    assert (
        splits(kind="ratio") == splits(PEOPLE[::-1], kind="ratio") != splits(kind="ratio", seed=1)
    )


@pytest.mark.parametrize("redraw", [False, True])
def test_each_round_tests_each_of_its_sixty_subjects_once(redraw):
    made = splits(kind="folds", subjects=60, rounds=2, redraw=redraw)
    rounds = [sorted(p for split in made[at : at + 10] for p in split.test) for at in (0, 10)]
    assert len(made) == 20
    assert (rounds[0] != rounds[1]) == redraw
    for number, split in enumerate(made):
        assert len(split.test) == 6
        assert sorted(split.train + split.val + split.test) == rounds[number // 10]
    assert splits(kind="folds", subjects=60, rounds=2, redraw=redraw, only=13) == [made[13]]


def test_a_split_file_is_followed():
    Path("split.json").write_text(
        "\ufeff" + json.dumps({"train": PEOPLE[:7], "test": PEOPLE[9:12]}), "utf-8"
    )
    (split,) = splits(kind="file", path="split.json")
    assert sorted(split.train + split.val) == PEOPLE[:7]
    assert (len(split.val), list(split.test)) == (1, PEOPLE[9:12])


@pytest.mark.parametrize(
    ("test", "cause"), [(["s01"], "s01 more than once"), (["x"], "no subject x"), (3, "lists of")]
)
def test_a_wrong_split_file_is_refused(test, cause):
    Path("split.json").write_text(json.dumps({"train": PEOPLE[:7], "test": test}))
    with pytest.raises(InputError, match=f"split.json: .*{cause}"):
        splits(kind="file", path="split.json")


def test_unnamed_subjects_cannot_be_split():
    with pytest.raises(InputError, match="who is who.*manifest"):
        splits([None] * 20, kind="ratio")

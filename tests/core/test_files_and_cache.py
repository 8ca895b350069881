import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.files import atomic, csv_text, files_under


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (target := tmp_path / "a.txt").write_text("old")

    def write_half():
        with atomic(target) as scratch:
            scratch.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_in_a_table_is_never_a_formula_but_numbers_stay_numbers():
    assert csv_text([["=1+1", "@a", "-b", "c=d", -0.5, None]]) == "'=1+1,'@a,'-b,c=d,-0.5,\r\n"


def test_listing_follows_links_once_and_passes_over_hidden_files(tmp_path):
    for name in ("set/a.wrl", "set/._a.wrl", "elsewhere/b.wrl"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("set/link").symlink_to(tmp_path / "elsewhere")
    Path("set/loop").symlink_to(tmp_path / "set")
    assert files_under(Path("set")) == [Path("set/a.wrl"), Path("set/link/b.wrl")]


def test_digests_tell_apart_shape_type_and_grouping():
    zeros = np.zeros(4, np.float32)
    parts = [(zeros,), (zeros.reshape(2, 2),), (zeros.view(np.int32),), (1, 23), (12, 3)]
    assert len({digest(*part) for part in parts}) == len(parts)


def test_concurrent_callers_compute_an_entry_once(tmp_path):
    calls = []

    def compute():
        calls.append(time.sleep(0.1))
        return {"value": np.arange(3)}

    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda _: Cache(tmp_path).arrays("kind", [1], compute), range(4)))
    assert len(calls) == 1
    assert [entry["value"].tolist() for entry in entries] == [[0, 1, 2]] * 4


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "pickled"])
def test_a_damaged_entry_is_rebuilt(tmp_path, damage):
    cache, value = Cache(tmp_path), np.arange(1000)
    cache.arrays("kind", [], lambda: {"value": value})
    (path,) = (tmp_path / "kind").iterdir()
    good = path.read_bytes()
    if damage == "pickled":
        np.savez(path, value=np.array([print], object))
    else:
        flipped = good[:900] + b"\xff" + good[901:]
        path.write_bytes({"empty": b"", "cut": good[:900], "flipped": flipped}[damage])
    assert np.array_equal(cache.arrays("kind", [], lambda: {"value": value})["value"], value)
    assert np.array_equal(np.load(path)["value"], value)


def test_a_file_digest_follows_the_content_and_not_the_name(tmp_path):
    cache, one, other = Cache(tmp_path / "cache"), Path("one"), Path("other")
    one.write_text("a")
    other.write_text("a")
    assert cache.file_digest(one) == cache.file_digest(other)
    time.sleep(0.02)
    one.write_text("b")
    assert cache.file_digest(one) != cache.file_digest(other)


def test_no_flipped_bit_in_an_entry_gives_an_error_or_other_data(tmp_path):
    cache, entry = Cache(tmp_path), {"first": np.arange(2.0), "second": np.ones((1, 2), bool)}
    cache.arrays("kind", [], lambda: entry)
    (path,) = (tmp_path / "kind").iterdir()
    good = path.read_bytes()
    for at, byte in enumerate(good):
        path.write_bytes(good[:at] + bytes([byte ^ 1 << at % 8]) + good[at + 1 :])
        np.testing.assert_equal(dict(cache.arrays("kind", [], lambda: entry)), entry)

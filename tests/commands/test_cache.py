import os
import time
from pathlib import Path

import numpy as np
import pytest

from fer3dnet.core.cache import KEPT_DAYS, Cache, digest
from tests.helpers import command

HASH = digest("anything")


def age(days, *paths):
    for path in paths:
        os.utime(path, (time.time() - days * 24 * 3600,) * 2)


def files():
    return {path for path in Path("cache").rglob("*") if path.is_file()}


def entry(cache, number):
    cache.arrays("kind", [number], lambda: {"value": np.zeros(250_000, np.float32)})
    return Path("cache/kind", f"{digest(number)}.npz")


@pytest.fixture
def own_files():
    """A user's files in the cache's folder, some named much as its own are."""
    names = "notes.txt", "kind/mine.npz", f"maps/{HASH}.npz", "demo/backup-20240101/scans/a.wrl"
    for path in (paths := {Path("cache", name) for name in names}):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            np.savez(file, value=np.ones(3))
    return paths


def test_the_command_shows_and_clears_only_what_is_the_caches(own_files, capsys):
    entries = {entry(Cache("cache"), number) for number in range(3)}
    command("cache", "--cache-dir", "cache")
    _, kind, total = capsys.readouterr().out.splitlines()
    assert kind.split() == ["kind", "3", "entries", "3.0", "MB"]
    assert total.startswith("3.0 MB in all")
    assert files() >= entries | own_files
    command("cache", "--cache-dir", "cache", "--clear")
    assert "Deleted 3.0 MB" in capsys.readouterr().out
    assert files() == own_files | {Path("cache/locks/tidied")}


def test_entries_go_after_long_disuse_and_a_users_files_never_do(own_files):
    unused, used, recent = (entry(cache := Cache("cache"), number) for number in range(3))
    age(KEPT_DAYS + 1, *files())
    age(KEPT_DAYS - 1, recent)
    entry(cache, 1)
    Cache("cache")
    assert files() >= {used, recent, *own_files}
    assert not unused.exists()


def test_what_earlier_releases_left_is_cleared_too():
    demo = "demo/bu3dfe-0a1b2c3d"
    for name in (f"maps/{HASH}.npz", f"locks/{HASH}", f"{demo}.sizes", f"{demo}/F0001/a.wrl"):
        Path("cache", name).parent.mkdir(parents=True, exist_ok=True)
        Path("cache", name).write_bytes(b"old")
    command("cache", "--cache-dir", "cache", "--clear")
    assert {path.suffix for path in files()} <= {"", ".sizes"}


def test_without_a_folder_it_is_the_users_own(robust_run, capsys):
    command("cache")
    shown = capsys.readouterr().out
    assert shown.startswith(str(Cache().folder))
    assert "surfaces" in shown

"""What a first run compiles and builds is announced, and later runs find it."""

import logging
from pathlib import Path

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fer3dnet.align.pieces import Piece
from fer3dnet.core import jit, prebuilt
from fer3dnet.core.threads import one_blas_thread


@pytest.fixture
def builds(monkeypatch):
    """Asks for a prebuilt record, and returns how often it has been built so far."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("kept").absolute()))
    built = []

    def build():
        built.append(Piece(np.eye(3), 3))
        return built[-1]

    def ask():
        assert np.array_equal(prebuilt.prebuilt("piece", Piece, build).sample, np.eye(3))
        return len(built)

    return ask


def test_a_record_is_built_once_and_again_when_its_code_changes(builds, monkeypatch):
    assert [builds(), builds()] == [1, 1]
    monkeypatch.setattr(prebuilt, "code_fingerprint", lambda module: "edited")
    assert [builds(), builds()] == [2, 2]
    assert len(list(Path("kept").rglob("*.*"))) == 1


def test_a_damaged_record_is_built_again(builds):
    builds()
    content = (path := Path("kept/fer3dnet/piece.npz")).read_bytes()
    one, two = np.float64(1).tobytes(), np.float64(2).tobytes()
    for count, damaged in enumerate([b"", content[:-30], content.replace(one, two)], 2):
        path.write_bytes(damaged)
        assert [builds(), builds()] == [count, count]


def test_without_a_writable_folder_a_record_is_built_each_time(builds):
    Path("kept").touch()
    assert [builds(), builds()] == [1, 2]


def test_compiling_is_announced_once_for_each_of_our_modules(caplog, monkeypatch):
    monkeypatch.setattr(jit.log, "handlers", [caplog.handler])
    monkeypatch.setattr(jit.log, "propagate", False)
    caplog.set_level(logging.INFO, jit.log.name)
    for module in ("fer3dnet.some.where", "fer3dnet.some.where", "elsewhere"):
        function = lambda: 1  # noqa: E731
        function.__module__ = module
        jit.inlined(function)()
    assert caplog.messages == ["Compiling some.where, which later runs will not repeat"]


def test_the_limit_on_blas_nests_and_is_lifted():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = counts()
        with one_blas_thread():
            with one_blas_thread():
                assert counts() == {1}
            assert counts() == {1}
        assert counts() == before

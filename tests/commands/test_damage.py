"""Damaged files, stale results and full disks."""

import errno
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fer3dnet import InputError, load_model
from fer3dnet.core import cache, fingerprint
from tests.helpers import PROJECT, command, read_json, refusal

STORED = PROJECT / "tests/stored"


def overwrite_middle(path):
    content = bytearray(Path(path).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 512] = np.random.default_rng(0).bytes(512)
    Path(path).write_bytes(content)


@pytest.fixture
def stopped(sets, run):
    """The command that resumes a copy of a run, which was stopped just before its scoring."""
    shutil.copytree(run, "out")
    Path("out/metrics.json").unlink()
    Path("out/run.json").write_text(json.dumps(read_json("out/run.json") | {"status": "running"}))
    return ["train", *sets.tiny, *sets.cross, "trainer.max_steps=60", "run_dir=out"]


@pytest.mark.parametrize(
    "name", ["run-format-1/best.ckpt", "format-2/network.ckpt", "format-2/baseline.ckpt", None]
)
def test_an_overwritten_checkpoint_of_any_format_is_refused(run, sets, name):
    shutil.copy(STORED / name if name else run / "best.ckpt", "model.ckpt")
    overwrite_middle("model.ckpt")
    assert "model.ckpt: it is damaged" in refusal("predict", "model.ckpt", sets.mesh)


def test_a_flipped_bit_in_a_checkpoints_headers_is_refused_or_changes_nothing(run):
    good, rng = (run / "best.ckpt").read_bytes(), np.random.default_rng(0)
    weights = load_model(run, "cpu").model.state_dict()
    entries = [found.start() for found in re.finditer(b"PK\x01\x02", good)]
    # The attribute that marks a folder makes torch's reader leave a tensor unfilled.
    flips = [(at + 38, 4) for at in entries[8:12]]
    flips += zip(rng.integers(entries[0], len(good), 60), rng.integers(8, size=60), strict=True)
    for at, bit in flips:
        Path("model.ckpt").write_bytes(good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :])
        try:
            found = load_model("model.ckpt", "cpu").model.state_dict()
        except InputError:
            continue
        assert all(torch.equal(found[name], weights[name]) for name in weights)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda weight: weight[:1], "size mismatch for {}"),
        (lambda weight: weight * np.nan, "weights {} hold NaN"),
    ],
)
def test_weights_that_cannot_be_used_are_named(run, sets, change, cause):
    content = torch.load(run / "best.ckpt", weights_only=True)
    name = list(content["state_dict"])[-1]
    content["state_dict"][name] = change(content["state_dict"][name])
    torch.save(content, "model.ckpt")
    message = refusal("predict", "model.ckpt", sets.mesh)
    assert cause.format(name.removeprefix("model.")) in message


@pytest.mark.parametrize("name", ["last.ckpt", "best.ckpt"])
def test_a_run_with_a_damaged_checkpoint_does_not_resume(stopped, name):
    overwrite_middle(f"out/{name}")
    assert re.search(f"{name}: it is damaged.*delete last.ckpt", refusal(*stopped))


def test_a_run_resumes_after_its_data_moves_but_not_after_it_changes(stopped, sets, capsys):
    shutil.copytree(sets.studio, "scratch/studio")
    command(*stopped, "data.root=scratch/studio")
    messages = capsys.readouterr().err
    assert "Resuming from" in messages
    assert "other code" not in messages
    with next(Path("scratch").rglob("*.wrl")).open("ab") as scan:
        scan.write(b"\n")
    assert "differs in scans;" in refusal(*stopped, "data.root=scratch/studio")


def test_a_run_remembers_that_other_code_began_it(stopped, capsys):
    Path("out/run.json").write_text(json.dumps(read_json("out/run.json") | {"code": ["edited"]}))
    for progress in ("Resuming from", "already finished"):
        command(*stopped)
        messages = capsys.readouterr().err
        assert progress in messages
        assert "holds results from other code" in messages


@pytest.fixture
def edit(monkeypatch):
    """Makes a module's source seem to have changed since the cache was filled."""

    def append_statement(module):
        monkeypatch.setitem(fingerprint._SOURCES, module, fingerprint._SOURCES[module] + b"pass")
        forget()

    def forget():
        fingerprint.code_fingerprint.cache_clear()
        fingerprint._parsed.cache_clear()

    yield append_statement
    forget()


@pytest.mark.parametrize(
    ("recipe", "module"),
    [
        ("paper", "synthesis.bending"),
        ("paper", "scans.vrml"),
        ("robust", "align.fit"),
        ("robust", "encoders.mapper"),
    ],
)
def test_an_edited_stage_misses_the_cache(sets, edit, monkeypatch, recipe, module):
    def missed(*_):
        raise SystemExit("missed")

    command(*(line := ["prepare", *sets.robust, f"recipe={recipe}"]))
    monkeypatch.setattr(cache, "_save", missed)
    command(*line)
    edit(f"fer3dnet.{module}")
    with pytest.raises(SystemExit, match="missed"):
        command(*line)


@pytest.mark.parametrize(
    ("full", "named"), [("out", r"out/run\.json"), ("cache/surfaces", r"cache/surfaces/\w+\.npz")]
)
def test_a_full_disk_ends_a_run_with_the_path_and_blames_no_scan(
    sets, monkeypatch, capsys, full, named
):
    original = Path.open

    def opened(path, mode="r", *others, **options):
        if "w" in mode and path.parent == Path(full).absolute():
            raise OSError(errno.ENOSPC, "No space left on device")  # As a write does, with no name.
        return original(path, mode, *others, **options)

    monkeypatch.setattr(Path, "open", opened)
    message = refusal("train", *sets.tiny, "cache_dir=cache", "run_dir=out")
    assert re.fullmatch(f"error: .*{named}: No space left on device", message)
    assert ".wrl" not in capsys.readouterr().err

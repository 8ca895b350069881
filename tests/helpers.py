import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from fer3dnet.cli.main import main
from fer3dnet.core.mesh import grid_triangles

PROJECT = Path(__file__).parents[1]
BRIEF = [
    "training.batch_size=14",
    "training.epoch_steps=20",
    "trainer.max_steps=4",
    "trainer.accelerator=cpu",
    "jobs=1",
    "logger=none",
]
SMALL = ["synthesis.vertices=1200", "render.size=32", *BRIEF]
NARROW = ["model.width=0.0625", "model.hidden=32"]
TINY = ["recipe=paper", *NARROW, *SMALL]
FOLDS = [
    "split=li2",
    "split.subjects=6",
    "split.folds=3",
    "training.epoch_steps=2",
    "eval.landmarks=dataset",
]


def command(*arguments):
    main([str(argument) for argument in arguments])


def refusal(*arguments):
    """Run a command that must fail, and return its message."""
    with pytest.raises(SystemExit) as stopped:
        command(*arguments)
    assert stopped.value.code.startswith("error: ")
    return stopped.value.code


def start(*arguments):
    """Run a command in a process of its own."""
    line = [sys.executable, "-m", "fer3dnet", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output
    return output


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def same_weights(first, second):
    one, other = (torch.load(path, weights_only=True)["state_dict"] for path in (first, second))
    return all(torch.equal(one[name], other[name]) for name in one)


def height_field(height, reach=70, step=0.7):
    """Return the vertices and triangles of z = height(x, y), where that is a number."""
    y, x = np.mgrid[-reach:reach:step, -reach:reach:step]
    with np.errstate(invalid="ignore"):
        grid = np.dstack([x, y, height(x, y)])
    valid = np.isfinite(grid[..., 2])
    return grid[valid].astype(np.float32), grid_triangles(valid).astype(np.int32)

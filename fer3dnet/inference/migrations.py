"""Every step from a stored format to the next, so that what earlier releases wrote still opens.

Each step takes the plain values of one format, and returns those of the following one.
"""

from collections.abc import Callable, Mapping
from typing import Any

Stored = dict[str, Any]
Steps = Mapping[int, Callable[[Stored], Stored]]


def upgraded_checkpoint(section: Stored) -> Stored:
    """Return a checkpoint's `fer3dnet` section, or that of a baseline's network, as of today."""
    return _upgraded(section, {1: _checkpoint_to_2, 2: _checkpoint_to_3})


def upgraded_run(state: Stored) -> Stored:
    """Return the content of a run.json, as of today."""
    return _upgraded(state, {1: _run_to_2, 2: _run_to_3})


def _upgraded(stored: Stored, steps: Steps) -> Stored:
    while (version := stored["format_version"]) in steps:
        stored = steps[version](stored) | {"format_version": version + 1}
    return stored


def _checkpoint_to_2(section: Stored) -> Stored:
    """Format 1 knew frontal images and one kind of model, and had no temperature."""
    return section | {
        "model": {"kind": "vgg", **section["model"]},
        "landmark_net": None,
        "temperature": 1,
    }


def _checkpoint_to_3(section: Stored) -> Stored:
    """Format 2 did not calibrate a baseline."""
    if "baseline" in section:
        return section | {"baseline": {"temperatures": [1.0, 1.0], **section["baseline"]}}
    return section


def _run_to_2(state: Stored) -> Stored:
    """Add the settings that format 1 lacked, at the values that give what its runs did."""
    if "model" not in (identity := state["identity"]):
        return state
    added: dict[str, Stored] = {
        "synthesis": {"kind": "trios", "choice": "different"},
        "render": {"kind": "frontal"},
        "model": {"kind": "vgg"},
        "training": {"label_smoothing": 0, "calibrate": False, "keep": "best"},
    }
    completed = {name: more | identity[name] for name, more in added.items()}
    return state | {"identity": identity | completed, "label": "paper"}


def _run_to_3(state: Stored) -> Stored:
    """Format 2 did not record which code had worked on a run.

    Its `paper` recipe did not calibrate. That changes no weight, so such a run is still the same.
    """
    return state | {"code": ["before 0.3.0"], "may_differ": ["training.calibrate"]}

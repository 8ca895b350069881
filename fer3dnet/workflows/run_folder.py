"""A run's folder, which never loses another run's results."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fer3dnet.core.errors import InputError, blaming, check_format
from fer3dnet.core.files import write_json, write_text
from fer3dnet.core.settings import differing_settings
from fer3dnet.reports.results import summary
from fer3dnet.workflows.settings import CommonSettings

FORMAT_VERSION = 2
STATE, CONFIG, METRICS = "run.json", "config.yaml", "metrics.json"
_RESULTS = (METRICS, "*.ckpt", "*.tar", "fold-*/*.ckpt")
_OTHER_FILES = (
    STATE,
    CONFIG,
    "split.json",
    "predictions.csv",
    "manifest.csv",
    "report.html",
    "trios.png",
    "splits.json",
    "tables.md",
    "landmarks.png",
)
# Settings that leave the result as it is, and so may change when a run resumes.
_INCIDENTAL: Any = {
    "run_dir": True,
    "cache_dir": True,
    "logger": True,
    "label": True,
    "overrides": True,
    "training": {"workers"},
}
# Settings that format 1 lacked, at the values that give what its runs did.
_ADDED_IN_FORMAT_2: dict[str, dict[str, Any]] = {
    "synthesis": {"kind": "trios", "choice": "different"},
    "render": {"kind": "frontal"},
    "model": {"kind": "vgg"},
    "training": {"label_smoothing": 0, "calibrate": False, "keep": "best"},
}

log = logging.getLogger(__name__)


class RunFolder:
    """The folder of one run: a command's settings, and hashes of the inputs that they name."""

    def __init__(self, settings: CommonSettings, **inputs: str | None) -> None:
        """Raise an InputError if the folder holds anything that this run would replace."""
        self.path, self.settings = settings.run_dir, settings
        self.identity = {
            **inputs,
            **settings.model_dump(mode="json", exclude=_INCIDENTAL),
        }
        self._check()

    def already_done(self) -> bool:
        """Say whether this very run has ended well before, and if so show its result."""
        state = read_state(self.path)
        if done := state.get("status") == "finished" and state.get("identity") == self.identity:
            metrics = read_json(self.path / METRICS)
            log.info("%s has already finished.\n%s", self.path, summary(metrics))
        return done

    def validation_score(self) -> float:
        """Return the balanced accuracy on validation, the only score that a search may be given."""
        return read_json(self.path / METRICS)["val"]["balanced_accuracy"]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder while the run works, and record how it ends."""
        with blaming(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.path / ".lock", timeout=0).acquire()
            except Timeout:
                raise InputError("another run is writing to it") from None
        with lock:
            self._check()
            self._record("running")
            write_text(self.path / CONFIG, self.settings.as_yaml())
            try:
                yield
            except (KeyboardInterrupt, SystemExit):
                self._record("interrupted")
                raise
            except Exception as error:
                self._record("failed", error=str(error))
                raise
            self._record("finished")

    def _record(self, status: str, **more: str) -> None:
        name = self.settings.model_dump(include={"label", "overrides"})
        state = {"format_version": FORMAT_VERSION, "status": status, **name, **more}
        write_json(self.path / STATE, {**state, "identity": self.identity})

    def _check(self) -> None:
        stored = read_state(self.path).get("identity")
        precious = _RESULTS if stored else _RESULTS + _OTHER_FILES
        held = [file for pattern in precious for file in self.path.glob(pattern)]
        if held and stored != self.identity:
            changed = ", ".join(differing_settings([stored, self.identity])) if stored else ""
            what = (
                f"a run that differs in {changed}" if stored else f"{held[0].name}, not from a run"
            )
            raise InputError(f"it already holds {what}; choose another run_dir", self.path)


def read_state(folder: Path) -> dict[str, Any]:
    """Return a folder's run.json, or nothing if it has none."""
    state = read_json(folder / STATE) if (folder / STATE).exists() else {}
    if "identity" not in state:
        return {}
    check_format(state["format_version"], FORMAT_VERSION, folder)
    if state["format_version"] == 1 and "model" in (identity := state["identity"]):
        added = {name: more | identity[name] for name, more in _ADDED_IN_FORMAT_2.items()}
        state |= {"identity": identity | added, "label": "paper"}
    return state


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object."""
    with blaming(path):
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError("it is not a JSON object") from None

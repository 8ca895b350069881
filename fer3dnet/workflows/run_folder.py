"""A run's folder, which never loses another run's results."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError, blaming, check_format, describe
from fer3dnet.core.files import write_json, write_text
from fer3dnet.core.fingerprint import package_fingerprint
from fer3dnet.core.migrations import upgraded_run
from fer3dnet.core.parts import targets_in
from fer3dnet.core.settings import differing_settings, flattened
from fer3dnet.reports.summary import summary
from fer3dnet.workflows.settings import CommonSettings

FORMAT_VERSION = 5
STATE, CONFIG, METRICS = "run.json", "config.yaml", "metrics.json"
_BUILT_UPON = ("last.ckpt", "*.tar", "fold-*/*.ckpt", f"fold-*/{METRICS}")
_RESULTS = (
    *(METRICS, "*.ckpt", "predictions.csv", "report.html", "manifest.csv", "splits.json"),
    *("tables.md", "landmarks.png", "checkpoints/*.ckpt", "fold-*/predictions.csv", *_BUILT_UPON),
)
_OTHER_FILES = (STATE, CONFIG, "split.json", "trios.png")
# Settings that leave the result as it is, and so may change when a run resumes.
_INCIDENTAL: Any = {
    "run_dir": True,
    "cache_dir": True,
    "logger": True,
    "label": True,
    "overrides": True,
    "trust": True,
    "jobs": True,
    "fold_reports": True,
    "training": {"workers"},
    "trainer": {"logger"},
}

log = logging.getLogger(__name__)


class RunFolder:
    """The folder of one run: a command's settings, and hashes of the inputs that they name.

    Attributes:
        begun: Whether this very run has been started in the folder before.
    """

    def __init__(self, settings: CommonSettings, **inputs: str | None) -> None:
        """Raise an InputError if the folder holds anything that this run would replace."""
        self.path, self.settings = settings.run_dir, settings
        self.identity = {
            **inputs,
            **settings.model_dump(mode="json", exclude=_INCIDENTAL),
        }
        self.begun = self._check()

    def is_finished(self) -> bool:
        """Say whether this very run has ended well before, and its scores are still there."""
        has_scores = self.begun and (self.path / METRICS).exists()
        return has_scores and read_state(self.path)["status"] == "finished"

    def already_done(self) -> bool:
        """Say whether the run is finished, and if so show its result."""
        if done := self.is_finished():
            metrics = read_json(self.path / METRICS)
            log.info("%s has already finished.\n%s", self.path, summary(metrics))
            self._warn_of_other_code(read_state(self.path)["code"])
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
            earlier = read_state(self.path)["code"] if self._held(_BUILT_UPON) else []
            self._warn_of_other_code(earlier)
            record = partial(self._record, code=sorted({*earlier, self._code()}))
            record("running")
            write_text(self.path / CONFIG, self.settings.as_yaml())
            try:
                yield
            except (KeyboardInterrupt, SystemExit):
                record("interrupted")
                raise
            except Exception as error:
                with suppress(OSError):  # On a full disk, the first error is the one to show.
                    record("failed", error=describe(error))
                raise
            record("finished")

    def _record(self, status: str, **more: object) -> None:
        name = self.settings.method_name()
        state = {"format_version": FORMAT_VERSION, "status": status, **name, **more}
        write_json(self.path / STATE, {**state, "identity": self.identity})

    def _check(self) -> bool:
        """Refuse a folder with another's files, and say whether it holds this very run."""
        held = self._held(_RESULTS + _OTHER_FILES)  # First, as rank 0 may be starting the run.
        if not (state := read_state(self.path)):
            if held:
                self._refuse(f"{held[0].name}, not from a run")
            return False
        if (changes := self._changes(state)) and holds_results(self.path):
            self._refuse(f"a run that differs in {', '.join(changes)}")
        return not changes

    def _changes(self, state: dict[str, Any]) -> list[str]:
        """Name what tells a stored run from this one. Files count by content, so they may move."""
        values = flattened(self.settings.model_dump())
        free = [name for name, value in values.items() if isinstance(value, Path)]
        free += state.get("may_differ", [])
        differing = differing_settings([state["identity"], self.identity])
        return [name for name in differing if name not in free]

    def _held(self, patterns: tuple[str, ...]) -> list[Path]:
        return [file for pattern in patterns for file in self.path.glob(pattern)]

    def _refuse(self, what: str) -> NoReturn:
        raise InputError(f"it already holds {what}; choose another run_dir", self.path)

    def _code(self) -> str:
        """Hash fer3dnet, and those modules in the working folder that the settings name."""
        files = {Path(f"{target.partition('.')[0]}.py") for target in targets_in(self.identity)}
        own = [file.read_bytes() for file in sorted(files) if file.is_file()]
        return digest(package_fingerprint(), *own) if own else package_fingerprint()

    def _warn_of_other_code(self, fingerprints: list[str]) -> None:
        if set(fingerprints) - {self._code()}:
            log.warning(
                "%s holds results from other code than today's. "
                "To compute them afresh, choose another run_dir",
                self.path,
            )


def holds_results(folder: Path) -> bool:
    """Say whether a folder has anything that only a run of the same settings may add to."""
    return any(any(folder.glob(pattern)) for pattern in _RESULTS)


def read_state(folder: Path) -> dict[str, Any]:
    """Return a folder's run.json, or nothing if it has none."""
    state = read_json(folder / STATE) if (folder / STATE).exists() else {}
    if "identity" not in state:
        return {}
    check_format(state["format_version"], FORMAT_VERSION, folder)
    return upgraded_run(state)


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object."""
    with blaming(path):
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError("it is not a JSON object") from None

"""The labelled sets of a command, and keeping their people apart."""

import logging
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from fer3dnet.align.views import View
from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.cases import ImageCases, labelled_cases, surface_images
from fer3dnet.datasets.index import index_dataset, pooled
from fer3dnet.datasets.prepare import aligned_surfaces
from fer3dnet.datasets.records import DataSettings, Index, Record
from fer3dnet.datasets.splits import Split
from fer3dnet.headmodel.face import Anchors
from fer3dnet.workflows.settings import CommonSettings

SEEN = "of subjects whom the network has seen"

log = logging.getLogger(__name__)


class Sets:
    """The indexed `data`, joined with its `pool`, and `cross`.

    A scan leaves two traces: a hash of its content, and one of who it shows. A checkpoint keeps
    the traces of its scans, so that no one with either trace is ever scored as unseen.
    """

    def __init__(self, settings: CommonSettings, keep_incomplete: bool = False) -> None:
        """With `keep_incomplete`, `data.complete_subjects` is left for the caller to apply."""
        self.settings, self.cache = settings, Cache(settings.cache_dir)
        named = {f"pool.{name}": data for name, data in settings.pool.items()}
        named |= {k: v for k, v in (("data", settings.data), ("cross", settings.cross)) if v}
        if keep_incomplete:
            named["data"] = named["data"].model_copy(update={"complete_subjects": False})
        indexes: dict[str, Index] = {}
        self._people: dict[Path, str] = {}
        owners: dict[str, str] = {}
        # Users' own folders come first, so that a wrong path is known before any simulation.
        for name, data in sorted(named.items(), key=lambda pair: pair[1].root is None):
            index = indexes[name] = index_dataset(data, self.cache)
            log.info("%s: %s", name, index)
            for record in filter(lambda record: record.subject, index.records):
                person = self._people[record.path] = _person(record, data, index.simulated)
                if name != "cross" and owners.setdefault(person, name) != name:
                    raise InputError(f"{owners[person]} and {name} both hold {record.subject}")
        others = {name: indexes[f"pool.{name}"] for name in settings.pool}
        self.data = pooled(indexes.get("data", Index()), others)
        self.cross = indexes.get("cross", Index())

    def digest(self) -> str:
        """Hash the labels and content of all scans and landmark files."""
        content = self._contents.get
        records = self.data.records + self.cross.records
        return digest(
            [
                (r.subject, r.emotion, r.level, content(r.path), content(r.landmarks))
                for r in records
            ]
        )

    def traces(self, subjects: Collection[str]) -> list[str]:
        """Return the traces of some subjects of `data`."""
        records = self.data.of_subjects(subjects).records
        return sorted({trace for record in records for trace in self._traces(record)})

    def provenance(self, split: Split) -> dict[str, Any]:
        """Return what a checkpoint records of how it was trained, and on whom."""
        return {
            "config": self.settings.model_dump(mode="json"),
            "split": split.model_dump(mode="json"),
            "traces": {"train": self.traces(split.train), "val": self.traces(split.val)},
        }

    def unseen(self, index: Index, seen: Collection[str]) -> Index:
        """Leave out everyone who has a scan with one of the `seen` traces."""
        seen = set(seen)
        repeated = {record for record in index.records if self._traces(record) & seen}
        people = {record.subject for record in repeated if record.subject}
        kept = [r for r in index.records if r not in repeated and r.subject not in people]
        return index.only(kept, SEEN)

    def cases(
        self, part: str, index: Index, classes: Sequence[str], view: View, anchors: Anchors
    ) -> ImageCases:
        """Align the scans on which a network will be scored."""
        index = index.of_emotions(classes)
        use_landmarks = self.settings.eval.landmarks == "dataset"
        aligned = aligned_surfaces(index.records, anchors, use_landmarks, self.cache)
        if not aligned.records:
            raise InputError(f"no {part} scan can be used, of {index}")
        labelled = labelled_cases(index, aligned.records, aligned.failures, classes)
        return ImageCases(**vars(labelled), images=surface_images(aligned.items, view, self.cache))

    def _traces(self, record: Record) -> set[str]:
        return set(filter(None, [self._contents.get(record.path), self._people.get(record.path)]))

    @cached_property
    def _contents(self) -> dict[Path | None, str]:
        """A hash of each file that can be read. Empty files, which are all alike, have none."""
        records = self.data.records + self.cross.records
        files = [path for record in records for path in (record.path, record.landmarks) if path]
        found = thread_map(lambda path: attempt(self.cache.file_digest, path), files, "Reading")
        pairs = zip(files, found, strict=True)
        return {path: d[:16] for path, d in pairs if isinstance(d, str) and path.stat().st_size}


def _person(record: Record, data: DataSettings, simulated: bool) -> str:
    """A licensed set's names mean the same people in every copy; other names, only in place."""
    is_licensed = data.kind in ("bu3dfe", "bu4dfe", "bosphorus") and not simulated
    return digest(data.kind if is_licensed else record.path.parent.resolve(), record.subject)[:16]

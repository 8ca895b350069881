"""The labelled sets of a command, and keeping their people apart."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path
from typing import Any

from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.views import View
from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.cases import Cases, ImageCases, errors_of, labelled_cases, surface_images
from fer3dnet.datasets.index import index_dataset, pooled
from fer3dnet.datasets.people import folder_fingerprints, person_fingerprints
from fer3dnet.datasets.prepare import Registrar, content_digest, prepare_each
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.splits import Split
from fer3dnet.workflows.settings import CommonSettings

SEEN = "of subjects whom the network has seen"

log = logging.getLogger(__name__)


class Sets:
    """The indexed `data`, joined with its `pool`, and `cross`.

    A scan's traces are the fingerprints of its content and of who it shows. A checkpoint keeps
    the traces of its scans, so that no one with any of them is ever scored as unseen.
    """

    def __init__(self, settings: CommonSettings, keep_incomplete: bool = False) -> None:
        """With `keep_incomplete`, `data.complete_subjects` is left for the caller to apply."""
        self.settings, self.cache = settings, Cache(settings.cache_dir)
        named = {f"pool.{name}": data for name, data in settings.pool.items()}
        named |= {k: v for k, v in (("data", settings.data), ("cross", settings.cross)) if v}
        if keep_incomplete:
            named["data"] = named["data"].model_copy(update={"complete_subjects": False})
        indexes: dict[str, Index] = {}
        self._people: dict[Path, set[str]] = defaultdict(set)
        self._folders: dict[Path, set[str]] = {}
        # Users' own folders come first, so that a wrong path is known before any simulation.
        for name, data in sorted(named.items(), key=lambda pair: pair[1].root is None):
            index = indexes[name] = index_dataset(data, self.cache)
            log.info("%s: %s", name, index)
            self._folders |= folder_fingerprints(index)
            for path, fingerprints in person_fingerprints(index, data.root is None).items():
                self._people[path] |= fingerprints
        others = {name: indexes[f"pool.{name}"] for name in settings.pool}
        self.data = pooled(indexes.get("data", Index()), others)
        self.cross = indexes.pop("cross", Index())
        self._check_apart(indexes)

    def digest(self) -> str:
        """Hash the labels and content of all scans and landmark files."""
        content: Callable[[Any], str | None] = self._contents.get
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
        repeated = {record for record in index.records if self._is_among(record, seen)}
        people = {record.subject for record in repeated if record.subject}
        return index.leaving_out(lambda r: r in repeated or r.subject in people, SEEN)

    def cases(
        self, part: str, index: Index, classes: Sequence[str], view: View, network: LandmarkNet
    ) -> ImageCases:
        """Register the scans on which a network will be scored."""
        index = index.of_emotions(classes)
        use_landmarks = self.settings.eval.landmarks == "dataset"
        registrar = Registrar(network, self.cache, "start" if use_landmarks else "ignore")
        surfaces = prepare_each(registrar, index.records)
        labelled = self.labelled(part, index, errors_of(index.records, surfaces), classes)
        return ImageCases(**vars(labelled), images=surface_images(surfaces.items, view))

    def labelled(
        self, part: str, index: Index, errors: Mapping[Record, InputError], classes: Sequence[str]
    ) -> Cases:
        """Return the scans that a part is scored on, of which one at least must be usable."""
        if not len(cases := labelled_cases(index, errors, classes, self._contents)):
            raise InputError(f"no {part} scan can be used, of {index}")
        return cases

    def _check_apart(self, indexes: Mapping[str, Index]) -> None:
        """Refuse to pool sets that share a person, who would get two names."""
        for (name, index), (other, more) in permutations(indexes.items(), 2):
            traces = {trace for record in index.records for trace in self._traces(record)}
            if shared := [record for record in more.records if self._is_among(record, traces)]:
                raise InputError(
                    f"{name} and {other} both hold {shared[0].subject or shared[0].path}; "
                    "list all of a person's scans in one set"
                )

    def _traces(self, record: Record) -> set[str]:
        content = self._contents.get(record.path)
        return self._people[record.path] | ({content} if content else set())

    def _is_among(self, record: Record, traces: set[str]) -> bool:
        return not traces.isdisjoint(self._traces(record) | self._folders[record.path])

    @cached_property
    def _contents(self) -> dict[Path, str]:
        """A hash of each file that can be read. Empty files, which are all alike, have none."""
        records = self.data.records + self.cross.records
        files = [path for record in records for path in (record.path, record.landmarks) if path]
        content = partial(content_digest, cache=self.cache)
        found = thread_map(lambda path: attempt(content, path), files, "Reading")
        pairs = zip(files, found, strict=True)
        return {path: d[:16] for path, d in pairs if isinstance(d, str) and path.stat().st_size}

"""The labelled sets of an experiment, and keeping their people apart."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.cases import Cases
from fer3dnet.datasets.copies import copy_fingerprints, recognised
from fer3dnet.datasets.dataset import Dataset
from fer3dnet.datasets.people import person_fingerprints, possible_fingerprints
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.splits import Split

SEEN = "of subjects whom the network has seen"

log = logging.getLogger(__name__)


class Sets:
    """The indexed `data`, joined with its `pool`, and `cross`.

    A scan has fingerprints: hashes of its content and of who it shows, and sketches of its
    geometry. A checkpoint keeps those of its scans, so that no one with any of them is ever scored
    as unseen.
    """

    def __init__(
        self,
        data: Dataset | None,
        cross: Dataset | None,
        pool: Mapping[str, Dataset],
        cache: Cache,
    ) -> None:
        self.cache = cache
        named = {"data": data, "cross": cross, **{f"pool.{k}": each for k, each in pool.items()}}
        indexes = {name: dataset.index(cache) for name, dataset in named.items() if dataset}
        self._people: dict[Path, set[str]] = defaultdict(set)
        self._possible: dict[Path, set[str]] = {}
        for name, index in indexes.items():
            log.info("%s: %s", name, index)
            self._possible |= possible_fingerprints(index)
            for path, fingerprints in person_fingerprints(index).items():
                self._people[path] |= fingerprints
        self.data = indexes.get("data", Index()).pooled({k: indexes[f"pool.{k}"] for k in pool})
        self.cross = indexes.pop("cross", Index())
        self._all_simulated = all(index.simulated for index in indexes.values())
        self._check_apart(indexes)

    def digest(self, references: bool = False) -> str:
        """Hash the labels and content of all scans and landmark files, and perhaps `references`."""
        content: Any = self._contents.get
        records = self.data.records + self.cross.records
        for index in (self.data, self.cross):
            records += index.under_conditions + (index.references if references else [])
        return digest(
            [(r.subject, r.label, r.level, content(r.path), content(r.landmarks)) for r in records]
        )

    def fingerprints(self, subjects: Collection[str]) -> list[str]:
        """Return the fingerprints of some subjects of `data`."""
        records = self.data.of_subjects(subjects).every_record
        return sorted({each for record in records for each in self._fingerprints(record)})

    def seen_in(self, split: Split) -> dict[str, list[str]]:
        """Return the fingerprints of those whom a split trains and validates on."""
        return {"train": self.fingerprints(split.train), "val": self.fingerprints(split.val)}

    def provenance(self, split: Split, config: Mapping[str, Any]) -> dict[str, Any]:
        """Return what a checkpoint records of how it was trained, and on whom."""
        return {
            "config": config,
            "split": split.model_dump(mode="json"),
            "fingerprints": self.seen_in(split),
            "simulated": self._all_simulated,
        }

    def unseen(self, index: Index, seen: Collection[str]) -> Index:
        """Leave out everyone who has a scan with one of the `seen` fingerprints."""
        repeated = set(self._among(index.every_record, seen))
        people = {record.subject for record in repeated if record.subject}
        return index.leaving_out(lambda r: r in repeated or r.subject in people, SEEN)

    def cases(
        self, part: str, index: Index, errors: Mapping[Record, InputError], classes: Sequence[str]
    ) -> Cases:
        """Return an index's scans in its order. Those with `errors` become its failures."""
        records = [record for record in index.records if record not in errors]
        # To refuse every hard scan is a result, and no fault of the set.
        if not records and not any(record.condition for record in index.records):
            raise InputError(f"no {part} scan can be used, of {index}")
        return Cases(
            records,
            np.array([classes.index(record.label) for record in records], np.int64),
            index.simulated,
            skipped=index.skipped,
            left_out=index.left_out,
            failures=[(record, errors[record]) for record in index.records if record in errors],
            contents={record: self.content(record) for record in index.records},
        )

    def content(self, record: Record) -> str | None:
        """Return a short hash of a scan, or None if it is empty or cannot be read."""
        return self._contents.get(record.path)

    def are_copies(self, record: Record, other: Record) -> bool:
        """Say whether two records hold the same scan, perhaps in different formats."""
        if self.content(record) == self.content(other):
            return True
        own, others = (self._copies.get(each.path, []) for each in (record, other))
        return record.label == other.label and bool(recognised(own, others))

    def _check_apart(self, indexes: Mapping[str, Index]) -> None:
        """Refuse to pool sets that share a person, who would get two names."""
        for (name, index), (other, more) in permutations(indexes.items(), 2):
            known = {each for record in index.records for each in self._fingerprints(record)}
            if shared := self._among(more.records, known):
                raise InputError(
                    f"{name} and {other} both hold {shared[0].subject or shared[0].path}; "
                    "list all of a person's scans in one set"
                )

    def _fingerprints(self, record: Record) -> set[str]:
        content = self.content(record)
        own = [content, *self._copies.get(record.path, ())] if content else []
        return self._people[record.path].union(own)

    def _among(self, records: Sequence[Record], known: Collection[str]) -> list[Record]:
        """Return the records that have one of the `known` fingerprints."""
        own = {r: self._fingerprints(r) | self._possible[r.path] for r in records}
        found = recognised(set().union(*own.values()), known)
        return [record for record in records if not found.isdisjoint(own[record])]

    @cached_property
    def _copies(self) -> dict[Path, list[str]]:
        """What a copy of each readable scan is known by. No scan is made for this alone."""
        every = self.data.every_record + self.cross.every_record
        records = [record for record in every if not (record.make and record.content)]
        compute = partial(copy_fingerprints, cache=self.cache)
        found = thread_map(partial(attempt, compute), records, "Looking for copies")
        pairs = zip(records, found, strict=True)
        return {record.path: each for record, each in pairs if not isinstance(each, InputError)}

    @cached_property
    def _contents(self) -> dict[Path, str]:
        """A hash of each file that can be read. Empty files, which are all alike, have none."""
        records = self.data.every_record + self.cross.every_record
        records += [Record(r.landmarks, None, r.label) for r in records if r.landmarks]
        found = thread_map(lambda r: attempt(r.digest, self.cache), records, "Reading")
        return {
            record.path: content[:16]
            for record, content in zip(records, found, strict=True)
            if isinstance(content, str) and (record.make or record.path.stat().st_size)
        }

"""The interface of a labelled set."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, replace
from pathlib import Path
from typing import ClassVar

from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import NEUTRAL
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.parts import part
from fer3dnet.core.settings import Location
from fer3dnet.datasets.people import spelt_one_way
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.spelling import class_name, folded
from fer3dnet.scans.read import landmark_files
from fer3dnet.simulate.layouts import MARKER

# For each scan: its record, or the reason for passing over it.
Entries = Iterable[Record | str]

# Each class names a column in tables of predictions, beside these.
_RESERVED = "part file subject level truth emotion error content fold quality reference failed"


@part
class Dataset:
    """A labelled set of scans. A subclass needs only `records`, and may have its own constructor.

    Attributes:
        root: Its folder or file.
        levels: The intensities to use; None takes all.
        neutral: Whether neutral is a class. Neutral scans serve as references either way.
        complete_subjects: Whether to keep only the people who show every expression.
        only: The classes to use; None takes all.
        simulated: Whether results should say that the scans are simulated. They always do if
            the set has the marker file that `fer3dnet simulate` writes.
    """

    root: Location | None = None
    _: KW_ONLY
    levels: tuple[int, ...] | None = None
    neutral: bool = True
    complete_subjects: bool = False
    only: tuple[str | int, ...] | None = None
    simulated: bool = False

    expected: ClassVar[str] = "records"

    def records(self) -> Entries:
        """Yield a record for each scan, or a phrase that says why one is passed over."""
        raise NotImplementedError

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that occur: the emotions in their usual order, and then the others."""
        return self.index(Cache()).classes

    def index(self, cache: Cache) -> Index:
        """List the scans that the settings select.

        Raises:
            InputError: The root is missing, or holds nothing to use.
        """
        index = Index()
        with blaming(self.root):
            for entry in self._entries(cache):
                if isinstance(entry, str):
                    index.skipped[entry] += 1
                else:
                    index.records.append(entry)
            index = self._selected(replace(index, records=_tidied(index.records)))
            if not index.records:
                raise InputError(f"found {index}; {type(self).__name__} needs {self.expected}")
        folders = {folder for record in index.records for folder in record.path.parents}
        index.simulated = self.simulated or any((f / MARKER).exists() for f in folders)
        return index

    def _entries(self, cache: Cache) -> Entries:
        return self.records()

    def _selected(self, index: Index) -> Index:
        neutrals = [record for record in index.records if record.label == NEUTRAL]
        index = replace(index, references=[r for r in neutrals if r.subject and not r.condition])
        if self.levels is not None:
            wanted = (None, *self.levels)
            index = index.only([r for r in index.records if r.level in wanted], "at other levels")
        if self.only is not None:
            known = {folded(label): label for label in index.classes}
            asked = [folded(class_name(name)) for name in self.only]
            if absent := [name for name in asked if name not in known]:
                raise InputError(f"it has no class {absent[0]}, only {', '.join(index.classes)}")
            kept = [record for record in index.records if folded(record.label) in asked]
            index = index.only(kept, "of other classes")
        if not self.neutral:
            index = index.only([r for r in index.records if r.label != NEUTRAL], NEUTRAL)
        index = replace(
            index,
            records=[record for record in index.records if not record.condition],
            under_conditions=[record for record in index.records if record.condition],
        )
        return index.of_complete_subjects() if self.complete_subjects else index


def _tidied(records: list[Record]) -> list[Record]:
    """Spell each label and subject one way, and find the landmark file beside each scan."""
    spellings: dict[str, str] = {}
    labels = {}
    for given in sorted({str(record.label) for record in records}):
        labels[given] = spellings.setdefault(folded(class_name(given)), class_name(given))
    if taken := sorted(spellings.keys() & {"", *_RESERVED.split()}):
        raise InputError(f"{taken[0]!r} cannot be a class, as tables of results use that name")
    paths = [Path(record.path).absolute() for record in records]
    beside = landmark_files([path for path, r in zip(paths, records, strict=True) if not r.make])
    return spelt_one_way(
        [
            replace(
                record,
                path=path,
                subject=None if record.subject is None else str(record.subject),
                label=labels[str(record.label)],
                level=None if labels[str(record.label)] == NEUTRAL else record.level,
                landmarks=record.landmarks or beside.get(path),
            )
            for path, record in zip(paths, records, strict=True)
        ]
    )

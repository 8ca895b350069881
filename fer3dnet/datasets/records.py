"""What an index says of a dataset, before any scan is read."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.emotions import NEUTRAL, classes_among
from fer3dnet.core.errors import blaming
from fer3dnet.datasets.spelling import folded
from fer3dnet.scans.content import read_content
from fer3dnet.scans.read import read_scan, source_files
from fer3dnet.scans.scan import Scan


@dataclass(frozen=True)
class Record:
    """A labelled scan.

    Attributes:
        path: Its file, or with `make` only its name.
        subject: Who it shows, or None if the set does not say.
        label: Its class.
        level: The expression's intensity, or None if it has none.
        landmarks: Its landmark file, if it has one.
        condition: A pose or occlusion. Such a scan is scored apart, and never trained on.
        make: Returns the scan, if it has no file of its own.
        content: With `make`, a text that changes whenever the scan does. Without one, the scan
            is made and hashed in every run.
    """

    path: Path
    subject: str | None
    label: str
    level: int | None = None
    landmarks: Path | None = None
    condition: str | None = None
    make: Callable[[], Scan] | None = field(default=None, compare=False)
    content: str | None = None

    def read(self, landmarks: bool = False, texture: bool = False) -> Scan:
        """Return the scan, with its landmarks and colour if they are asked for."""
        if not self.make:
            return read_scan(self.path, self.landmarks if landmarks else None, texture=texture)
        with blaming(self.path):
            scan = self.make()
        return replace(scan, path=self.path, landmarks=scan.landmarks if landmarks else None)

    def digest(self, cache: Cache) -> str:
        """Hash the scan's content."""
        if not self.make:
            return content_digest(self.path, cache)
        if self.content:
            return digest(self.content)
        scan = self.read()
        return digest(scan.vertices, scan.triangles)


def content_digest(path: Path, cache: Cache, unzipped: bool = False) -> str:
    """Hash a file, with the camera or the buffers that its points depend on."""
    own, *others = map(cache.file_digest, source_files(path))
    if unzipped:
        with blaming(path):
            own = hashlib.sha256(read_content(path)).hexdigest()
    return digest(own, *others) if others else own


@dataclass
class Index:
    """The scans of a set that will be used.

    Attributes:
        skipped: How many others were passed over, by reason.
        left_out: Those of them that a score should have covered, had their person or their
            class allowed it. Reports name these people and classes.
        references: Everyone's neutral scans, whether or not neutral is a class.
        under_conditions: The scans that test robustness, which are not among the `records`.
    """

    records: list[Record] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    simulated: bool = False
    left_out: list[Record] = field(default_factory=list)
    references: list[Record] = field(default_factory=list)
    under_conditions: list[Record] = field(default_factory=list)

    @property
    def subjects(self) -> list[str]:
        """The known subjects, in order."""
        return sorted({record.subject for record in self.records if record.subject})

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that occur, in order."""
        return classes_among(record.label for record in self.records)

    @property
    def every_record(self) -> list[Record]:
        """All the scans that a run may read."""
        return list(dict.fromkeys(self.records + self.references + self.under_conditions))

    def of_subjects(self, subjects: Collection[str]) -> "Index":
        """Return the scans of some subjects."""
        wanted = set(subjects)
        kept = self._changed(lambda each: [r for r in each if r.subject in wanted])
        return replace(kept, skipped=Counter())

    def of_classes(self, classes: Collection[str]) -> "Index":
        """Return the scans that a classifier can be scored on, labelled as it spells them."""
        spelt = self.spelt_as(classes)
        return spelt.leaving_out(lambda r: r.label not in classes, "of untrained classes")

    def spelt_as(self, classes: Collection[str]) -> "Index":
        """Spell the labels as `classes` does, which may have Pain for pain, or 1.0 for 1."""
        known = {folded(label): label for label in classes}

        def respelt(record: Record) -> Record:
            if record.label in classes:
                return record
            return replace(record, label=known.get(folded(record.label), record.label))

        return self._changed(lambda each: list(map(respelt, each)))

    def of_complete_subjects(self) -> "Index":
        """Return the scans of those who show every class but neutral."""
        shown: dict[str | None, set[str]] = defaultdict(set)
        for record in self.records:
            shown[record.subject].add(record.label)
        needed = {*self.classes} - {NEUTRAL}
        lacking = {subject for subject, each in shown.items() if needed - each}
        return self.leaving_out(lambda r: r.subject in lacking, "of subjects who lack a class")

    def leaving_out(self, unwanted: Callable[[Record], bool], reason: str) -> "Index":
        """Drop the scans of some people or classes, and remember them."""
        kept = self.only([record for record in self.records if not unwanted(record)], reason)
        return replace(
            kept,
            left_out=[*self.left_out, *filter(unwanted, self.records)],
            under_conditions=[r for r in self.under_conditions if not unwanted(r)],
        )

    def only(self, records: list[Record], reason: str) -> "Index":
        """Return some of the records, counting the others under `reason`."""
        skipped = self.skipped + Counter({reason: len(self.records) - len(records)})
        return replace(self, records=records, skipped=skipped)

    def pooled(self, others: Mapping[str, "Index"]) -> "Index":
        """Join sets. Subjects of the others get their set's name, so no two people share a name."""
        joined = self._changed(list)
        for name, index in others.items():
            for kind in _LISTS:
                getattr(joined, kind).extend(
                    replace(record, subject=record.subject and f"{name}/{record.subject}")
                    for record in getattr(index, kind)
                )
            joined.skipped = joined.skipped + index.skipped
            joined.simulated |= index.simulated
        return joined.spelt_as({folded(c): c for c in joined.classes[::-1]}.values())

    def _changed(self, change: Callable[[list[Record]], list[Record]]) -> "Index":
        return replace(self, **{kind: change(getattr(self, kind)) for kind in _LISTS})  # type: ignore[arg-type]

    def __str__(self) -> str:
        people = f"{len(self.subjects)} subjects" if self.subjects else "unnamed subjects"
        kind = "simulated scans" if self.simulated else "scans"
        skipped = "; ".join(f"{count:,} {why}" for why, count in self.skipped.items())
        return f"{len(self.records):,} {kind} of {people}" + (skipped and f" (skipped: {skipped})")


_LISTS = ("records", "left_out", "references", "under_conditions")

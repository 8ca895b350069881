"""What an index says of a dataset, before any scan is read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.settings import Settings

Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class DataSettings(Settings):
    """One labelled set. The files in conf/data explain the settings that each kind has."""

    kind: Literal["bu3dfe", "bu4dfe", "bosphorus", "folder", "manifest"]
    root: Location | None = None
    neutral: bool = True
    complete_subjects: bool = False
    levels: tuple[int, ...] | None = None
    frames: PositiveInt = 3
    subject_pattern: str | None = None
    simulated_subjects: int | None = Field(default=None, ge=1, le=1000)


@dataclass(frozen=True)
class Record:
    """A labelled scan file.

    Attributes:
        path: The scan.
        subject: Who it shows, or None if the set does not say.
        emotion: One of the seven classes.
        level: The expression's intensity, or None if it has none.
        landmarks: Its landmark file, if it has one.
    """

    path: Path
    subject: str | None
    emotion: str
    level: int | None = None
    landmarks: Path | None = None


@dataclass
class Index:
    """The scans of a set that will be used.

    Attributes:
        skipped: How many others were passed over, by reason.
        left_out: Those of them that a score should have covered, had their person or their
            class allowed it. Reports name these people and classes.
    """

    records: list[Record] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    simulated: bool = False
    left_out: list[Record] = field(default_factory=list)

    @property
    def subjects(self) -> list[str]:
        """The known subjects, in order."""
        return sorted({record.subject for record in self.records if record.subject})

    def of_subjects(self, subjects: Collection[str]) -> "Index":
        """Return the scans of some subjects."""
        wanted = set(subjects)
        records, left_out = (
            [r for r in each if r.subject in wanted] for each in (self.records, self.left_out)
        )
        return Index(records, simulated=self.simulated, left_out=left_out)

    def of_emotions(
        self, emotions: Collection[str], reason: str = "of untrained emotions"
    ) -> "Index":
        """Return the scans that a classifier of some emotions can be scored on."""
        return self.leaving_out(lambda r: r.emotion not in emotions, reason)

    def of_complete_subjects(self) -> "Index":
        """Return the scans of those who show all six emotions."""
        shown: dict[str | None, set[str]] = defaultdict(set)
        for record in self.records:
            shown[record.subject].add(record.emotion)
        lacking = {subject for subject, each in shown.items() if set(EMOTIONS[1:]) - each}
        return self.leaving_out(lambda r: r.subject in lacking, "of subjects who lack an emotion")

    def leaving_out(self, unwanted: Callable[[Record], bool], reason: str) -> "Index":
        """Drop the scans of some people or classes, and remember them."""
        kept = self.only([record for record in self.records if not unwanted(record)], reason)
        return replace(kept, left_out=[*self.left_out, *filter(unwanted, self.records)])

    def only(self, records: list[Record], reason: str) -> "Index":
        """Return some of the records, counting the others under `reason`."""
        skipped = self.skipped + Counter({reason: len(self.records) - len(records)})
        return replace(self, records=records, skipped=skipped)

    def __str__(self) -> str:
        people = f"{len(self.subjects)} subjects" if self.subjects else "unnamed subjects"
        kind = "simulated scans" if self.simulated else "scans"
        skipped = "; ".join(f"{count:,} {why}" for why, count in self.skipped.items())
        return f"{len(self.records):,} {kind} of {people}" + (skipped and f" (skipped: {skipped})")

"""Labelled faces on which a recogniser is scored."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.records import Record

Inputs = Callable[[Indices], Floats]


@dataclass(frozen=True, eq=False)
class Cases:
    """Real scans, or synthetic faces.

    Attributes:
        records: Their names, subjects and labels. A synthetic face has no subject.
        labels: (n,) index of each true class.
        simulated: Whether the scans come from a simulator.
        shares_subjects: Whether these people are also in the training faces.
        skipped: How many scans were left out on purpose, by reason.
        left_out: Those of them whose person or class the score had to leave out.
        failures: The scans that could not be used, and why. They count as wrong answers.
        contents: The hash of each scan that has one.
        references: The neutral scan of the same person that a case comes with, if any.
        without_colour: How many have no colour, if the recogniser looks at colour.
    """

    records: Sequence[Record]
    labels: Indices
    simulated: bool
    shares_subjects: bool = False
    skipped: Counter[str] = field(default_factory=Counter)
    left_out: Sequence[Record] = ()
    failures: Sequence[tuple[Record, InputError]] = ()
    contents: Mapping[Record, str | None] = field(default_factory=dict)
    references: Mapping[Record, Record] = field(default_factory=dict)
    without_colour: int = 0

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedCases(Cases):
    """Cases for a network. `inputs` returns those of the given numbers, not yet standardised."""

    inputs: Inputs

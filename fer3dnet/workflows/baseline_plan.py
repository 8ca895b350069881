"""Who does what in a run of the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from fer3dnet.baseline.folds import Fold, outside_subjects
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.sets import Sets
from fer3dnet.datasets.splits import Split, make_splits
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.workflows.datasets import indexed_sets
from fer3dnet.workflows.settings import BaselineSettings


@dataclass(frozen=True)
class Plan:
    """The subjects of each step.

    Attributes:
        splits: As `train` would make them.
        folds: What each split means for an SVM.
        outside: Who iPar-CLR learns from.
        final: Who the kept SVMs learn from.
    """

    splits: list[Split]
    folds: list[Fold]
    outside: tuple[str, ...]
    final: tuple[str, ...]

    @property
    def learnt(self) -> Split:
        """Everyone whom the saved baseline has seen, and those whom its very SVMs test."""
        test = self.splits[0].test if len(self.splits) == 1 else ()
        return Split(train=tuple(sorted({*self.final, *self.outside})), val=(), test=test)


def planned(settings: BaselineSettings) -> tuple[Sets, Plan]:
    """Index the sets, and give every subject their parts."""
    # Few of Bosphorus's complete subjects are left over from 60, but the others show landmarks too.
    in_folds = settings.split.kind == "folds"
    has_spare = in_folds and bool(settings.data.get("complete_subjects")) and not settings.pool
    everyone = {"data": settings.data | {"complete_subjects": False}}
    sets = indexed_sets(settings.model_copy(update=everyone) if has_spare else settings)
    drawn = sets.data.of_complete_subjects() if has_spare else sets.data
    splits, subjects = make_splits(drawn, settings.split), drawn.subjects
    outside = [outside_subjects(split, subjects, in_folds) for split in splits]
    folds = [
        _fold(sets, split, own, settings.baseline.tuning)
        for split, own in zip(splits, outside, strict=True)
    ]
    spare = tuple(sorted({*sets.data.subjects} - {*subjects}))
    # After several folds, no single one's SVMs are the result: those kept learn from them all.
    final = folds[0].train + (splits[0].test if len(splits) > 1 else ())
    return sets, Plan(splits, folds, outside[0] + spare, final)


def _fold(sets: Sets, split: Split, outside: tuple[str, ...], tuning: str) -> Fold:
    train = tuple(sorted(split.train + split.val))
    tune = outside if tuning == "outside" else train
    unseen = sets.unseen(sets.data.of_subjects(split.test), sets.fingerprints(tune + train))
    return Fold(tune, train, tuple(unseen.subjects))


def seen_by(network: Recogniser | None) -> list[str]:
    """Return the fingerprints of the scans that a network was trained or validated on."""
    parts = network.provenance["fingerprints"] if network else {}
    return [each for part in parts.values() for each in part]


def check_helper(network: Recogniser, sets: Sets, folds: Sequence[Fold]) -> None:
    """Refuse a network that has seen anyone whom it would help to test."""
    tested = {name for fold in folds for name in fold.test}
    if seen := tested - {*sets.unseen(sets.data.of_subjects(tested), seen_by(network)).subjects}:
        raise InputError(
            f"baseline.network has seen {len(seen)} of the test subjects. Give its own split: "
            "split=file split.path=RUN/split.json"
        )

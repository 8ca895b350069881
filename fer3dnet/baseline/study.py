"""The whole baseline on one dataset, from posed scans to every method's answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from fer3dnet.baseline.corpus import Classifier, Corpus, stacked
from fer3dnet.baseline.descriptors import THE_49, Describer, Face
from fer3dnet.baseline.faces import described, learnt_cascade
from fer3dnet.baseline.folds import Fold, run_folds
from fer3dnet.baseline.fusion import (
    Descriptor,
    Method,
    calibrated,
    fused,
    log_scores,
    needs_texture,
)
from fer3dnet.baseline.methods import tabled_methods
from fer3dnet.baseline.ranking import ranked_landmarks, weak_inputs
from fer3dnet.baseline.settings import MethodSettings
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.cache import Cache
from fer3dnet.core.calibration import fitted_temperature
from fer3dnet.core.emotions import NEUTRAL, classes_among
from fer3dnet.core.errors import InputError
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.registrar import Prepared

RANKED: tuple[Descriptor, ...] = ("hsog", "meshhos")


class Helper(NamedTuple):
    """A network's (faces, classes) probabilities, and the subjects that it was trained on."""

    probabilities: Floats
    trained: Collection[str]


class Study:
    """Trains the landmarks, describes the scans, and runs the folds.

    Attributes:
        method: The method that was asked for, less the texture if most scans have none.
        tuned: The rows of `faces` on which the first fold was tuned.
        tested: The rows of each fold's test scans in turn.
    """

    def __init__(
        self,
        faces: Prepared[Face],
        folds: Sequence[Fold],
        outside: Collection[str],
        final: Collection[str],
        settings: MethodSettings,
        cache: Cache,
    ) -> None:
        """The landmarks learn from the `outside` subjects, and the kept SVMs from the `final`."""
        self.folds, self.outside, self.final = folds, outside, final
        self.settings, self.cache = settings, cache
        self.method = Method(settings.descriptors, settings.fusion)
        self._has_texture = 2 * sum(f.photograph is not None for f in faces.items) > len(
            faces.items
        )
        if not self._has_texture:
            self.method = self.method.without_texture
            faces = replace(faces, items=[replace(face, photograph=None) for face in faces.items])
        self.faces, records = faces, faces.records
        self.classes = classes_among(record.label for record in records)
        if len(self.classes) < 2:
            raise InputError("training needs usable scans of at least two classes")

        self.describer = self._describer()
        self._described = described(faces.items, self.describer, cache)
        methods = [self.method, self.method.without_texture]
        methods += tabled_methods(self.method.descriptors)
        kinds = list(dict.fromkeys(joined for method in methods for joined in method.machines))
        self.corpus = Corpus(
            self._described,
            {name for joined in kinds for name in joined},
            np.array([self.classes.index(record.label) for record in records]),
            [str(record.subject) for record in records],
            len(self.classes),
        )
        self._tested = [self.corpus.rows(fold.test) for fold in folds]
        self.tuned, self.tested = self.corpus.rows(folds[0].tune), np.concatenate(self._tested)
        if not len(self.tested):
            raise InputError("no test scan can be used")
        self._answers = run_folds(self.corpus, kinds, folds, final, settings.tuning_folds)

    def test_probabilities(self, helper: Helper | None) -> Floats:
        """Return the answers on the `tested` rows, each calibrated on its fold's tuning."""
        textured = self.corpus.textured[self.tested]
        network = helper.probabilities[self.tested] if helper else None
        scores = fused(self.method, lambda joined: self._answers[joined].tested, textured, network)
        fitted = {tune: self._temperatures(tune, helper) for tune in {f.tune for f in self.folds}}
        each = np.repeat([fitted[fold.tune] for fold in self.folds], [*map(len, self._tested)], 0)
        return calibrated(scores, textured, each.T)

    def held_out_probabilities(self) -> Floats:
        """Return the SVMs' answers on the `tuned` rows, from their cross-validation."""
        tune, textured = self.folds[0].tune, self.corpus.textured
        scores = self._held_out(tune, textured)[self.tuned]
        return calibrated(scores, textured[self.tuned], self._temperatures(tune, None))

    def complete_answers(self, method: Method) -> tuple[Indices, Floats]:
        """Return the labels and a method's scores of those tested scans that have all it needs."""
        usable = self.corpus.textured[self.tested] | (not needs_texture(method.descriptors))
        scores = fused(method, lambda joined: self._answers[joined].tested[usable], usable[usable])
        return self.corpus.labels[self.tested][usable], scores

    def classifier(self, helper: Helper | None) -> Classifier:
        """Return the SVMs that are kept, with the descriptors of their training scans alone."""
        kinds = dict.fromkeys(self.method.machines + self.method.without_texture.machines)
        rows = self.corpus.rows(self.final)
        finals = {joined: self._answers[joined].final for joined in kinds}
        machines = {j: replace(m, rows=np.searchsorted(rows, m.rows)) for j, m in finals.items()}
        own = [self._described[row] for row in rows]
        vectors = {name: stacked(own, name) for joined in kinds for name in joined}
        return Classifier(
            self.method, machines, vectors, self._temperatures(self.folds[0].tune, helper)
        )

    def ranked_landmarks(self) -> dict[Descriptor, dict[str, Indices]]:
        """Return the best of the 49 landmarks for each emotion, among the `final` subjects."""

        def rank(name: Descriptor) -> dict[str, Indices]:
            rows = self.corpus.rows(self.final, (name,))
            vectors = stacked([self._described[row] for row in rows], name)
            inputs = weak_inputs(vectors.reshape(len(rows), len(THE_49), -1))
            labels = self.corpus.labels[rows]
            return {
                self.classes[label]: ranked_landmarks(inputs, labels == label)
                for label in np.unique(labels)
                if self.classes[label] != "neutral"
            }

        names = [name for name in RANKED if self._has_texture or not needs_texture([name])]
        return dict(zip(names, thread_map(rank, names, "Ranking landmarks"), strict=True))

    def examples(self) -> dict[str, tuple[Face, Floats]]:
        """Return a face and its (49, 2) landmarks for each emotion."""
        rows = {self.faces.records[row].label: row for row in self.corpus.rows(self.final)}
        return {
            emotion: (self.faces.items[rows[emotion]], self._described[rows[emotion]]["landmarks"])
            for emotion in self.classes
            if emotion in rows and emotion != NEUTRAL
        }

    def notes(self) -> list[str]:
        """Say what was run, and whatever a reader of its figures must know."""
        helper = ", with a network's scores" * bool(self.settings.network)
        marks = "iPar-CLR" if self.describer.cascade else "geometric"
        notes = [f"Li et al., {self.method}{helper}, at {marks} landmarks."]
        if self.settings.tuning == "outside":
            notes.append(
                f"The SVMs were tuned on {len(self.folds[0].tune)} subjects whom they do not test. "
                "Validation is their cross-validation."
            )
        lacking = int((~self.corpus.textured).sum())
        if self.settings.uses_texture and not self._has_texture:
            notes.append("Most or all scans have no texture, so only shape was used.")
        elif self.settings.uses_texture and lacking:
            notes.append(
                f"{lacking:,} scans have no texture. They are judged by shape, at geometric "
                "landmarks, and are not in the tables of methods that need texture."
            )
        if seen := self._seen_by_landmarks:
            notes.append(
                f"iPar-CLR was trained once, and saw {seen} subjects who are tested in other "
                "folds or rounds. It was given their landmarks, not their emotions."
            )
        return notes

    def facts(self, ranked: Mapping[Descriptor, Mapping[str, Indices]]) -> dict[str, Any]:
        """Return the `baseline` part of metrics.json."""
        return {
            **self.method._asdict(),
            "landmarks": "iparclr" if self.describer.cascade else "geometric",
            "landmarks_saw_tested_subjects": self._seen_by_landmarks,
            "untextured": int((~self.corpus.textured).sum()),
            "tuning": {"+".join(j): asdict(each.final.tuning) for j, each in self._answers.items()},
            "ranking": {
                name: {emotion: THE_49[best].tolist() for emotion, best in each.items()}
                for name, each in ranked.items()
            },
        }

    @property
    def _seen_by_landmarks(self) -> int:
        tested = {subject for fold in self.folds for subject in fold.test}
        return len(tested.intersection(self.outside)) if self.describer.cascade else 0

    def _held_out(
        self, tune: tuple[str, ...], textured: Mask, network: Floats | None = None
    ) -> Floats:
        return fused(self.method, lambda j: self._answers[j].held_out[tune], textured, network)

    def _temperatures(self, tune: tuple[str, ...], helper: Helper | None) -> Floats:
        """Fit both on the held-out scores of a tuning, without those whom a helper learnt from."""
        rows, network = self.corpus.rows(tune), None
        if helper and len(unseen := self.corpus.rows({*tune} - {*helper.trained})):
            rows, network = unseen, helper.probabilities

        def fitted(textured: Mask) -> float:
            logits = log_scores(self._held_out(tune, textured, network)[rows])
            return fitted_temperature(logits, self.corpus.labels[rows])

        return np.array([fitted(self.corpus.textured), fitted(np.zeros_like(self.corpus.textured))])

    def _describer(self) -> Describer:
        cascade = None
        if self._has_texture and self.settings.landmarks == "iparclr":
            pairs = zip(self.faces.records, self.faces.items, strict=True)
            own = {r: f for r, f in pairs if r.subject in self.outside and f.photograph is not None}
            cascade = learnt_cascade(own, self.cache)
        return Describer(cascade)

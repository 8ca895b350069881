"""From records to encoded faces, through the cache."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fer3dnet.align.colour import frontal_colour
from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Array, Floats, Indices, Mask
from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.faces import TrainingFaces
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.cases import EncodedCases
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.registrar import Prepared, Registrar, prepare_each
from fer3dnet.datasets.sets import Sets
from fer3dnet.datasets.splits import check_trainable
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.training.rescan import rescanned

# Enough for any real set's maps. Larger inputs are drawn again from the cache when they are needed.
REMEMBERED_BYTES = 2**30
# Of each class: enough to tell what the classes are like, and quick to draw.
SAMPLE_SUBJECTS = 40


class FaceStore:
    """Registers and encodes scans, and remembers the results for later folds and jobs."""

    def __init__(
        self,
        encoder: Encoder,
        network: LandmarkNet,
        cache: Cache,
        use_landmarks: bool = False,
        use_references: bool = True,
    ) -> None:
        """With `use_landmarks`, the search for an evaluated face starts from its landmark file.

        Without `use_references`, a scan is scored alone even if the encoder takes a reference.
        """
        self.use_references = use_references and encoder.uses_reference
        self.encoder, self.network, self.cache = encoder, network, cache
        self._use_landmarks = use_landmarks
        self._trained = Registrar(network, cache, "guide" if encoder.guided else "ignore")
        self._evaluated = Registrar(network, cache, "start" if use_landmarks else "ignore")
        self.fingerprint = digest(
            encoder.fingerprint,
            encoder.reference,
            use_references,
            self._trained.fingerprint,
            use_landmarks,
        )
        self._remembered: dict[tuple[str, Record], Floats] = {}
        self._bytes = 0
        self._colourless: set[Record] = set()
        self._others = {(encoder.fingerprint, encoder.reference): self}

    def with_encoder(self, encoder: Encoder) -> "FaceStore":
        """Return the store of another encoder, which is remembered as long as this one."""
        if (key := (encoder.fingerprint, encoder.reference)) not in self._others:
            self._others[key] = FaceStore(
                encoder, self.network, self.cache, self._use_landmarks, self.use_references
            )
        return self._others[key]

    def surface(self, record: Record) -> Surface:
        """Return an evaluated scan's registered surface, without its colour."""
        return self._evaluated(record)

    def training_surface(self, record: Record) -> Surface:
        """Return a training scan's, or raise an InputError if its fit is too poor."""
        return self._trained.for_training(record)

    def fields(self, record: Record) -> Floats:
        """Return the values of a training scan that are mixed."""
        return self._once("fields", record, self.training_surface, self.encoder.fields)

    def encoded(self, record: Record) -> Floats:
        """Return an evaluated scan's input, without a reference."""
        return self._once("input", record, self.surface, self.encoder.encode)

    def without_colour(self, records: Iterable[Record]) -> int:
        """Count the scans, of some that have been encoded, whose colour was sought in vain."""
        return sum(record in self._colourless for record in records)

    def colour_digest(self, record: Record) -> str | None:
        """Hash what the model would see of a scan, or return None if it cannot be used."""
        encoded = attempt(self.encoded, record)
        return None if isinstance(encoded, InputError) else digest(encoded.round(2))

    def rescanned(self, take: int, record: Record) -> Floats:
        """Return a training scan's fields, had a random sensor caught it again."""
        surface, content = self.training_surface, record.digest(self.cache)

        def compute() -> dict[str, Array]:
            rng = np.random.default_rng([int(content, 16), take])
            return {"fields": self.encoder.fields(rescanned(surface(record), self.network, rng))}

        code = code_fingerprint(rescanned.__module__), self.encoder.fingerprint
        key = [*code, self._trained.key(record), take]
        return self.cache.arrays("rescans", key, compute)["fields"]

    def sample(self, index: Index, encoder: Encoder) -> TrainingFaces:
        """Return a few dozen people's training faces of each class, as any encoder draws them."""
        store, by_class = self.with_encoder(encoder), defaultdict[str, dict[Any, Record]](dict)
        for record in sorted(index.records, key=lambda r: (str(r.subject), r.level or 0)):
            by_class[record.label][record.subject] = record  # Each person's strongest.
        chosen = [r for each in by_class.values() for r in islice(each.values(), SAMPLE_SUBJECTS)]
        usable = _usable(store.fields, chosen, "Registering scans")
        return store.training_faces(replace(index, records=usable), index.classes)[0]

    def training_faces(
        self, index: Index, classes: Sequence[str]
    ) -> tuple[TrainingFaces, Prepared[Floats]]:
        """Encode the training subjects' scans. Those that fail are listed, and left out."""
        prepared = prepare_each(self.fields, index.records)
        records = prepared.records
        if lost := [name for name in classes if all(r.label != name for r in records)]:
            raise InputError(f"none of the training scans of {', '.join(lost)} can be used")
        check_trainable(records)
        root = os.path.commonpath([record.path.parent for record in records])
        faces = TrainingFaces(
            torch.from_numpy(np.array(prepared.items, np.float32)),
            np.array([classes.index(record.label) for record in records]),
            tuple(str(record.subject) for record in records),
            tuple(record.level for record in records),
            tuple(record.path.relative_to(root).as_posix() for record in records),
            tuple(classes),
            self.encoder.layout,
            _Scans(self, records),
        )
        return faces, prepared

    def references(self, sets: Sets, index: Index, trained: bool = False) -> dict[Record, Record]:
        """Give each scan its person's first usable neutral scan that is not the very same one."""
        subjects = {record.subject for record in index.records}
        usable: dict[str | None, list[Record]] = defaultdict(list)
        neutrals = [record for record in index.references if record.subject in subjects]
        read = self.fields if trained else self.encoded
        for record in _usable(read, neutrals, "Registering references"):
            usable[record.subject].append(record)
        return {
            record: others[0]
            for record in index.records
            if (others := [r for r in usable[record.subject] if not sets.are_copies(r, record)])
        }

    def cases(self, sets: Sets, part: str, index: Index, classes: Sequence[str]) -> EncodedCases:
        """Register the scans on which a network will be scored."""
        index, references = index.of_classes(classes), {}
        if self.use_references:
            references = self.references(sets, index)
            neutrals = {(r.subject, r.path) for r in index.references} - {
                (record.subject, record.path) for record in references
            }
            index = index.leaving_out(
                lambda r: (r.subject, r.path) in neutrals, "neutral, and their person's only such"
            )
        errors = prepare_each(lambda record: self.encoded(record).shape, index.records).errors
        cases = sets.cases(part, index, errors, classes)

        def model_input(record: Record) -> Floats:
            reference = self.encoded(references[record]) if record in references else None
            return self.encoder.model_input(self.encoded(record), reference)

        def inputs(numbers: Indices) -> Floats:
            return np.array([model_input(cases.records[number]) for number in numbers], np.float32)

        used = {record: references[record] for record in cases.records if record in references}
        cases = replace(cases, references=used, without_colour=self.without_colour(cases.records))
        return EncodedCases(**vars(cases), inputs=inputs)

    def _once(
        self,
        kind: str,
        record: Record,
        register: Callable[[Record], Surface],
        encode: Callable[[Surface], Floats],
    ) -> Floats:
        if (values := self._remembered.get((kind, record))) is None:
            face = register(record)
            if self.encoder.uses_colour:
                face = replace(face, colour=frontal_colour(record.read(texture=True), face))
                self._colourless.update([record] * (face.colour is None))
            values = encode(face)
            if self._bytes < REMEMBERED_BYTES:
                self._remembered[kind, record], self._bytes = values, self._bytes + values.nbytes
        return values


def _usable(read: Callable[[Record], Floats], records: list[Record], label: str) -> list[Record]:
    """Return the records that can be read, and leave the others' errors to be told later."""
    found = thread_map(partial(attempt, read), records, label)
    return [r for r, each in zip(records, found, strict=True) if not isinstance(each, InputError)]


def with_robustness(part: str, index: Index, classes: Sequence[str]) -> list[tuple[str, Index]]:
    """Return a part, and after it its scans under poses and occlusions as a part of their own."""
    harder = index.of_classes(classes).under_conditions if part != "val" else []
    apart = Index(harder, simulated=index.simulated, references=index.references)
    return [(part, index), *[(f"{part}_robustness", apart)] * bool(harder)]


@dataclass(frozen=True)
class _Scans:
    """What `TrainingFaces.scans` promises."""

    store: FaceStore
    records: Sequence[Record]

    @property
    def cache(self) -> Cache:
        return self.store.cache

    def meshes(self) -> tuple[Floats, Mask]:
        template, surface = self.store.encoder.template, self.store.training_surface
        meshes = thread_map(lambda record: template_mesh(surface(record), template), self.records)
        return np.array(meshes), template.rim

    def rescanned(self, take: int) -> Tensor:
        fields = thread_map(partial(self.store.rescanned, take), self.records, "Rescanning")
        return torch.from_numpy(np.array(fields, np.float32))

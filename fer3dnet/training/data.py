"""The data module: the split, the cache and the loaders."""

import copy
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.core.arrays import Indices
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError, NoColourError
from fer3dnet.core.faces import TrainingFaces
from fer3dnet.core.hardware import CPU
from fer3dnet.core.parts import config_of
from fer3dnet.core.threads import thread_count
from fer3dnet.datasets.cases import EncodedCases
from fer3dnet.datasets.dataset import Dataset
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.registrar import prepare_each
from fer3dnet.datasets.sets import Sets
from fer3dnet.datasets.splits import Split, SplitSettings, make_splits
from fer3dnet.encoders import Encoder, TemplateMaps
from fer3dnet.models.standardiser import Standardiser
from fer3dnet.synthesis import Mixer, WideMixing
from fer3dnet.synthesis.mixer import FiniteMixer
from fer3dnet.training.checkpoint import Description
from fer3dnet.training.faces import SyntheticFaces
from fer3dnet.training.loaders import ScoredBatches, TrainingBatches, batch_loader
from fer3dnet.training.store import FaceStore, with_robustness
from fer3dnet.transforms import Lighting, Noise, SensorFaults, Transform

# How many synthetic faces set the inputs' means, to within 6% of a standard deviation.
SAMPLE_FACES = 260
# How many training faces stand in for validation when no subject is held out.
STAND_INS = 650
# Beyond this many, loader processes wait for the one that feeds the GPU.
MOST_WORKERS = 12

log = logging.getLogger(__name__)


class FaceDataModule(pl.LightningDataModule):
    """Trains on faces mixed from some people, and validates and tests on real scans of others.

    The defaults are those of the default recipe at `size=quick`.

    Attributes:
        sets: The indexed datasets.
        splits: The subjects of each training that the protocol asks for.
        shared_store: The store of the encoder as it was given, which folds and sweeps share.
        trained_on: After `setup`, the training scans that could be used.
        failures: The errors of the others.
        config: The plain settings that a checkpoint records.
    """

    def __init__(
        self,
        data: Dataset,
        cross: Dataset | None = None,
        *,
        pool: Mapping[str, Dataset] | None = None,
        split: SplitSettings | None = None,
        encoder: Encoder | None = None,
        mixer: Mixer | None = None,
        transforms: Sequence[Transform] | None = None,
        batch_size: int = 64,
        epoch_steps: int = 300,
        workers: int | None = None,
        seed: int = 0,
        cache_dir: str | os.PathLike[str] | None = None,
        landmark_weights: str | os.PathLike[str] | None = None,
        eval_landmarks: Literal["auto", "dataset"] = "auto",
        eval_references: bool = True,
        init: Description | None = None,
    ) -> None:
        """List and split the scans. None is registered until `setup` or `input_shape`.

        Args:
            data: The set whose subjects are split into training, validation and test.
            cross: A set that is only tested on.
            pool: More sets to join with `data`, by name.
            split: The protocol. By default 40% of the subjects are tested on.
            encoder: What the model sees. By default `TemplateMaps`.
            mixer: By default `WideMixing`.
            transforms: By default sensor faults, noise and lighting, or none for rendered images.
            batch_size: Faces in each step, on each device.
            epoch_steps: Steps between validations.
            workers: Loader processes. By default none, unless faces are rendered for a GPU.
            seed: Chooses the faces, and the default split.
            cache_dir: By default the user's cache folder.
            landmark_weights: A file from `fer3dnet train-landmarks`.
            eval_landmarks: With `dataset`, evaluated scans may use their landmark files.
            eval_references: Whether they get their neutral scan, if the encoder takes one.
            init: The `description` of a recogniser to fine-tune. Its encoder is used, and no one
                whom it has seen is scored.
        """
        super().__init__()
        self.batch_size, self.epoch_steps, self.workers = batch_size, epoch_steps, workers
        self.seed, self.protocol = seed, split or SplitSettings(seed=seed)
        self.sets = Sets(data, cross, pool or {}, Cache(cache_dir))
        self._earlier, self._is_fine_tuning = init, bool(init)
        self.splits = make_splits(self.sets.data, self.protocol, self._seen_subjects())
        encoder = init.encoder if init else encoder or TemplateMaps()
        self.mixer = mixer or WideMixing()
        usual = [] if encoder.layout.is_rendered else [SensorFaults(), Noise(), Lighting()]
        self.transforms: Sequence[Any] = usual if transforms is None else transforms
        weights = Path(landmark_weights) if landmark_weights else None
        network = init.landmark_net if init and not weights else load_landmark_net(weights)
        self.shared_store = FaceStore(
            encoder, network, self.sets.cache, eval_landmarks == "dataset", eval_references
        )
        self.config: dict[str, Any] = {
            "data": config_of(data),
            "cross": cross and config_of(cross),
            "pool": {name: config_of(each) for name, each in (pool or {}).items()},
            "eval": {"landmarks": eval_landmarks, "references": eval_references},
        }
        self.trained_on: list[Record] = []
        self.failures: list[InputError] = []
        self._cases: dict[str, EncodedCases] = {}

    @property
    def split(self) -> Split:
        """Who trains, who validates and who is tested."""
        if len(self.splits) > 1:
            raise InputError(
                f"the protocol has {len(self.splits)} splits; choose one with split.only=N, "
                "or in Python with fold(N)"
            )
        return self.splits[0]

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels of the training scans, in the order of the logits."""
        return self.sets.data.of_subjects(self.split.train).classes

    @cached_property
    def encoder(self) -> Encoder:
        """The encoder, with what it leaves to the training faces filled in. That may read them."""
        given = self.shared_store.encoder

        def sample(encoder: Encoder) -> TrainingFaces:
            return self.shared_store.sample(self.sets.data.of_subjects(self.split.train), encoder)

        if not self._is_fine_tuning:
            return given.suited_to(sample)
        given.check_suited(sample)
        return given

    @property
    def store(self) -> FaceStore:
        """What registers and encodes the scans."""
        return self.shared_store.with_encoder(self.encoder)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of what the model is given of one face."""
        return self.encoder.input_shape

    def fold(self, number: int) -> Self:
        """Return the module of one of the `splits`. Folds share the faces that they have read."""
        fold = copy.copy(self)
        fold.splits, fold._cases = [self.splits[number]], {}
        for name in ("encoder", "train_dataset", "standardiser"):
            vars(fold).pop(name, None)
        return fold

    def prepare_scans(self) -> None:
        """Register the scans of all folds into the cache, without encoding them."""
        subjects = {name for split in self.splits for _, names in split for name in names}
        prepare_each(
            self.shared_store.surface,
            self.sets.data.of_subjects(subjects).records + self.sets.cross.records,
        )

    def setup(self, stage: str | None = None) -> None:
        """Register the training scans, and fit the mixer and the transforms."""
        if stage in (None, "fit"):
            self.train_dataset.set_epoch(0)

    @cached_property
    def train_dataset(self) -> SyntheticFaces:
        """The synthetic faces, on the CPU."""
        index = self.sets.data.of_subjects(self.split.train)
        real, prepared = self.store.training_faces(index, self.classes)
        self.trained_on, self.failures = prepared.records, list(prepared.errors.values())
        index = replace(index, records=prepared.records)
        if self.store.without_colour(index.records) == len(index.records) and not self._earlier:
            raise NoColourError(
                "the encoder takes colour, and no training scan has any. Leave out "
                "render.texture=true, or put each scan's picture beside it"
            )
        log.info(
            "Mixing from %s scans of %d subjects", f"{len(real.labels):,}", len(index.subjects)
        )
        divides = self.protocol.kind == "synthetic"
        faces = SyntheticFaces(
            real,
            self.encoder,
            self.mixer,
            self.transforms,
            length=self.batch_size * self.epoch_steps,
            seed=self.seed,
            references=self._references(index) if self.encoder.uses_reference else None,
            holdout=(self.protocol.train, self.protocol.seed) if divides else None,
        )
        if self._earlier:
            faces.standardiser = self.standardiser
        else:
            faces.standardiser.fit(faces.batch(np.arange(SAMPLE_FACES), False)["input"])
        return faces

    @cached_property
    def standardiser(self) -> Standardiser:
        """What brings every input to zero mean and unit variance."""
        earlier = self._earlier
        return copy.deepcopy(earlier.standardiser) if earlier else self.train_dataset.standardiser

    def follow(self, earlier: Description) -> None:
        """Serve a model that has been trained: keep its inputs' scale, and score no one it saw."""
        given, theirs = config_of(self.shared_store.encoder), config_of(earlier.encoder)
        if all(value in (None, theirs.get(name)) for name, value in given.items()):
            vars(self).setdefault("encoder", earlier.encoder)  # What was left open is the model's.
        if earlier.encoder.input_shape != self.input_shape:
            raise InputError(f"the model takes {earlier.encoder}, and the data has {self.encoder}")
        seen, self._earlier = self._seen(), earlier
        self.standardiser.load_state_dict(earlier.standardiser.state_dict())
        if self._seen() != seen:
            self._cases = {}

    def describe(self) -> Description:
        """Return what a checkpoint must hold beside the model."""
        provenance = self.sets.provenance(self.split, self.config)
        provenance["fingerprints"] = self._seen()
        provenance["simulated"] &= not self._earlier or self._earlier.provenance["simulated"]
        standardiser = copy.deepcopy(self.standardiser)
        return Description(self.classes, self.encoder, standardiser, self.store.network, provenance)

    def cases(self, *parts: str) -> dict[str, EncodedCases]:
        """Return the scans of `val`, `test` and `cross`, as far as there are any."""
        seen, sets, found = self._seen(), self.sets, {}
        for part in parts:
            if self.protocol.kind == "synthetic" and part != "cross":
                found[part] = self._cases.get(part) or self._synthetic_cases(part)
                continue
            index = sets.cross if part == "cross" else sets.data.of_subjects(dict(self.split)[part])
            unseen = sets.unseen(index, seen["train"] + seen["val"] * (part != "val"))
            for name, each in with_robustness(part, unseen, self.classes) if index.records else ():
                found[name] = self._cases.get(name) or self.store.cases(
                    sets, name, each, self.classes
                )
        self._cases |= found
        return found

    def train_dataloader(self) -> DataLoader[Any]:
        """Return this rank's batches. No two ranks or epochs share one."""
        trainer, passes = self.trainer, count()
        device = trainer.strategy.root_device if trainer else CPU
        rank, ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        mixing = self.encoder.mixing_device(device)
        workers = self.workers
        if workers is None:  # Lightning or SLURM has already divided the cores among the ranks.
            workers = (
                0
                if mixing == device or device.type != "cuda"
                else min(MOST_WORKERS, max(1, thread_count() - 1))
            )

        def first() -> int:
            return (trainer.current_epoch if trainer else next(passes)) * self.epoch_steps * ranks

        batches = TrainingBatches(
            self.train_dataset.to(CPU if workers else mixing), self.batch_size
        )
        numbers = range(rank, self.epoch_steps * ranks, ranks)
        return batch_loader(
            batches, numbers, first, workers, bool(workers) and device.type == "cuda"
        )

    def val_dataloader(self) -> DataLoader[Any]:
        """Return all validation scans to every rank, so that each counts once in each score."""
        return self.loaders("val")[0]

    def test_dataloader(self) -> DataLoader[Any] | list[DataLoader[Any]]:
        """Return the loader of the test subjects, or with `cross` a list of both loaders."""
        loaders = self.loaders("test", "cross")
        return loaders if len(loaders) > 1 else loaders[0]

    def loaders(self, *parts: str) -> list[DataLoader[Any]]:
        """Return a loader of standardised inputs for each part that has scans."""
        loaders = []
        for part, cases in self.cases(*parts).items():
            failed = [self.classes.index(record.label) for record, _ in cases.failures]
            batches = ScoredBatches(part, cases, failed, self.standardiser)
            loaders += [batch_loader(batches, range(len(batches)))] if part in parts else []
        return loaders

    def _seen(self) -> dict[str, list[str]]:
        earlier = self._earlier.provenance["fingerprints"] if self._earlier else {}
        own = self.sets.seen_in(self.split)
        return {part: sorted({*each, *earlier.get(part, ())}) for part, each in own.items()}

    def _seen_subjects(self) -> dict[str, set[str]]:
        """Return, for val and test, the people whom the earlier network rules out there."""
        if not self._earlier:
            return {}
        data, seen = self.sets.data, self._earlier.provenance["fingerprints"]
        known = {"val": seen["train"], "test": seen["train"] + seen["val"]}
        return {
            part: {*data.subjects} - {*self.sets.unseen(data, fingerprints).subjects}
            for part, fingerprints in known.items()
        }

    def _references(self, index: Index) -> Tensor | None:
        """Return the fields of each training face's reference, or else of the mean neutral face."""
        others = self.store.references(self.sets, index, trained=True)
        chosen = {record: record for record in index.references} | others
        found = {r: self.store.fields(chosen[r]) for r in index.records if r in chosen}
        if not found and self._earlier:  # Its network has learnt to do without, too.
            return None
        if not found:
            raise InputError(
                "render.reference=neutral needs neutral scans of the training subjects"
            )
        usual = np.mean(list(found.values()), 0)
        return torch.from_numpy(np.array([found.get(r, usual) for r in index.records], np.float32))

    def _synthetic_cases(self, part: str) -> EncodedCases:
        """Return held-out synthetic faces, or for validation some that are trained on."""
        faces = self.train_dataset
        mixer: FiniteMixer | None = faces.finite_mixer() if part == "val" else faces.held_out
        assert mixer is not None
        listed, total = faces.listing(mixer, transformed=False), len(mixer.labels)
        kept = min(total, STAND_INS) if part == "val" else total
        numbers: Indices = np.arange(kept) * total // kept

        def record(number: int) -> Record:
            facts = mixer.facts(number)
            name = "+".join(value for key, value in facts.items() if key.startswith("subject"))
            return Record(
                Path(name), None, faces.real.classes[mixer.labels[number]], facts["level"]
            )

        return EncodedCases(
            list(map(record, numbers.tolist())),
            mixer.labels[numbers],
            self.sets.data.simulated,
            shares_subjects=True,
            inputs=lambda some: listed.batch(numbers[some], False)["input"].numpy(),
        )

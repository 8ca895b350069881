"""From the settings of `train` to the objects that a notebook would make."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import TARGET, Config, build, build_all, config_of, factory, targets_in
from fer3dnet.core.settings import flattened
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.spelling import folded
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.inference.loading import checkpoint_file, load_network
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.training.data import FaceDataModule
from fer3dnet.training.store import FaceStore
from fer3dnet.training.task import ExpressionTask
from fer3dnet.workflows.datasets import datasets
from fer3dnet.workflows.run_folder import RunFolder, holds_results
from fer3dnet.workflows.settings import EvalSettings, TrainSettings
from fer3dnet.workflows.unused import check_training

# Settings that stand in one group for other groups to read.
_FOR_TRANSFORMS, _FOR_ENCODER = ("rescans", "noise"), ("vertices",)
# In fine-tuning, five people were best served by a hundredth of the usual learning rate. The
# weights of a new class start at random, and have further to go.
FULL_RATE_SUBJECTS, NEW_CLASS_RATE = 500, 0.1


class Experiment:
    """A command's data module, and the network that it starts from.

    Attributes:
        settings: With `init`, their model and encoder are that checkpoint's.
    """

    def __init__(self, settings: TrainSettings, stores: dict[str, FaceStore] | None = None) -> None:
        """The jobs of a sweep share `stores`, so that each scan is read and encoded once."""
        self.start = settings.init and load_network(settings.init, "cpu", settings.trust)
        self.settings = settings = _continuing(settings, self.start) if self.start else settings
        training = settings.training
        self.data = data = FaceDataModule(
            encoder=built_encoder(settings),
            mixer=_built(settings.synthesis, "synthesis", Callable, _FOR_ENCODER),
            transforms=build_all(settings.transforms, "transforms"),
            **datasets(settings),
            split=settings.split,
            batch_size=training.batch_size,
            epoch_steps=training.epoch_steps,
            workers=training.workers,
            seed=settings.seed,
            cache_dir=settings.cache_dir,
            landmark_weights=settings.landmark_weights,
            eval_landmarks=settings.eval.landmarks,
            eval_references=settings.eval.references is not False,
            init=self.start.description if self.start else None,
        )
        encoder, cache = data.shared_store.encoder, data.sets.cache
        check_training(settings, data.sets, encoder, data.mixer)
        self._inputs: dict[str, Any] = {
            "scans": data.sets.digest(references=encoder.uses_reference),
            "weights": settings.landmark_weights and cache.file_digest(settings.landmark_weights),
            "start": settings.init and cache.file_digest(checkpoint_file(settings.init)),
            "textures": self._textures() if encoder.uses_colour else None,
        }
        if stores is not None:
            key = digest(data.shared_store.fingerprint, self._inputs)
            data.shared_store = stores.get(key, data.shared_store)
            stores.clear()  # Only the latest is kept, so that memory does not grow with the sweep.
            stores[key] = data.shared_store

    def folder(self, data: FaceDataModule, settings: TrainSettings) -> RunFolder:
        """Return a run's folder, which is another run's if any file that it reads has changed."""
        return RunFolder(settings, subjects=digest(*data.splits), **self._inputs)

    def task(self, data: FaceDataModule) -> ExpressionTask:
        """Build the seeded model for one split's data, with its loss and optimiser."""
        settings, training = self.settings, self.settings.training
        torch.manual_seed(settings.seed)
        if self.start:
            model = self.start.model_for(data.classes)
        else:
            sizes = {"input_shape": data.input_shape, "num_classes": len(data.classes)}
            model = build(settings.model, "model", torch.nn.Module, **sizes)
        return ExpressionTask(
            model,
            build(settings.loss, "loss", num_classes=len(data.classes)),
            factory(settings.optimizer, "optimizer"),
            factory(settings.scheduler, "scheduler") if settings.scheduler else None,
            training.calibrate,
            training.compile,
            (training.init_rate or _init_rate(self.start, data)) if self.start else 1,
        )

    @property
    def trusted(self) -> list[str]:
        """The targets that the user has named, and that the run's own checkpoints will name."""
        return [*targets_in([self.settings.model, self.settings.render]), *self.settings.trust]

    def _textures(self) -> str:
        """Hash what the model will see, as a scan's content does not cover its pictures."""
        records = self.data.sets.data.every_record + self.data.sets.cross.every_record
        found = thread_map(self.data.shared_store.colour_digest, records, "Reading colour")
        return digest(*found)


def built_encoder(settings: TrainSettings) -> Encoder:
    """Build the part that `render` names."""
    on_gpu = settings.training.render_on_gpu
    encoder = _built(settings.render, "render", Encoder, _FOR_TRANSFORMS, on_gpu=on_gpu)
    if on_gpu and not encoder.layout.is_rendered:
        raise InputError("training.render_on_gpu is for rendered images; give recipe=paper")
    return encoder


def _built(config: Config, group: str, kind: Any, shared: tuple[str, ...], **offers: Any) -> Any:
    """Build a part, which gets the `shared` settings only if it takes them."""
    own = {name: value for name, value in config.items() if name not in shared}
    offers |= {name: config[name] for name in shared if name in config}
    return build(own, group, kind, **offers)


def _init_rate(start: Recogniser, data: FaceDataModule) -> float:
    """Let the weights move the further, the more people there are to learn from."""
    least = 0 if {*map(folded, data.classes)} <= {*map(folded, start.classes)} else NEW_CLASS_RATE
    return min(1, max(least, len(data.split.train) / FULL_RATE_SUBJECTS))


def _continuing(settings: TrainSettings, start: Recogniser) -> TrainSettings:
    """Take the model and the encoder from the checkpoint, refusing given settings that differ."""
    kept = {name: settings.render[name] for name in _FOR_TRANSFORMS if name in settings.render}
    kept = {} if start.encoder.layout.is_rendered else kept
    render = {name: value for name, value in config_of(start.encoder).items() if name != "on_gpu"}
    theirs: Mapping[str, Config] = {
        "model": start.description.model or {},
        "render": render | kept,
    }
    if not holds_results(settings.run_dir):  # A run goes on as it began.
        _check_given(settings, flattened(theirs), start.encoder.layout.is_rendered)
    if start.encoder.layout.is_rendered and any(map(settings.render.get, _FOR_TRANSFORMS)):
        raise InputError("the checkpoint of init takes rendered images; add recipe=paper")
    # That the checkpoint can take a reference is no reason to score with one.
    is_asked = settings.render.get("reference") == "neutral"
    scoring = EvalSettings(
        **{"references": is_asked, **settings.eval.model_dump(exclude_unset=True)}
    )
    return settings.model_copy(update={**theirs, "eval": scoring})


def _check_given(settings: TrainSettings, stored: Mapping[str, Any], is_rendered: bool) -> None:
    """Refuse a given setting of the model or the encoder that is not the one `stored`."""
    given = dict(settings.given)
    # These name the method. But rendered images need recipe=paper, whatever their model.
    for group in ("ablation", *["recipe"] * (not is_rendered)):
        if source := given.get(group):
            given = {f"model.{TARGET}": source, f"render.{TARGET}": source} | given
    asked = flattened(settings.model_dump(include={"model", "render"}))
    for name in filter(asked.__contains__, given):
        if asked[name] != stored.get(name):
            group = name.partition(".")[0]
            raise InputError(f"init takes its {group} from the checkpoint; leave out {given[name]}")

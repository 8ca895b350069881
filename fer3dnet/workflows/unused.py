"""Refusing a setting that the user gave, if the others leave it without effect."""

import math
from collections.abc import Iterator
from itertools import chain

from fer3dnet.core.emotions import NEUTRAL
from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import TARGET, config_of
from fer3dnet.core.settings import flattened
from fer3dnet.datasets.sets import Sets
from fer3dnet.datasets.splits import read_split
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.workflows.run_folder import holds_results
from fer3dnet.workflows.settings import CommonSettings, LearningSettings, TrainSettings

# Settings, and why they have no effect.
Unused = Iterator[tuple[list[str], str]]

# These act only through the setting of another group that refers to them.
_RELAYED = {
    "training.loss": "loss.name",
    "training.label_smoothing": "loss.label_smoothing",
    "training.learning_rate": "optimizer.lr",
    "training.weight_decay": "optimizer.weight_decay",
    "training.warm_up": "scheduler.warm_up",
    "render.rescans": "transforms.sensor.rescans",
    "render.noise": "transforms.noise.std",
    "synthesis.vertices": "render.vertices",
}


def check_scoring(settings: CommonSettings, sets: Sets, takes_reference: bool) -> None:
    """Raise an InputError if a given setting of the sets or their scoring has no effect."""
    _refuse(settings, _of_scoring(settings, sets, takes_reference))


def check_training(settings: TrainSettings, sets: Sets, encoder: Encoder, mixer: object) -> None:
    """Do the same for all the settings of a training."""
    unused = chain(
        _of_scoring(settings, sets, encoder.uses_reference),
        _of_relays(settings, encoder, mixer),
        _of_faces(settings, sets, encoder),
        _of_training(settings),
    )
    _refuse(settings, unused)


def _refuse(settings: CommonSettings, unused: Unused) -> None:
    if holds_results(settings.run_dir):  # A run goes on as it began.
        return
    values = flattened(settings.model_dump())
    for names, cause in unused:
        for name in filter(settings.given.__contains__, names):
            # What is not there is off, as asked. But SGD has a weight decay of its own.
            if values.get(name, True) or name == "training.weight_decay":
                source = settings.given[name]
                what = source if _is_typed(name, settings) else f"{name}, which {source} sets,"
                raise InputError(f"{what} has no effect: {cause}")


def _is_typed(name: str, settings: CommonSettings) -> bool:
    """Say whether a setting is on the command line, which may overrule what a file gives."""
    return name in settings.given.get(name, "")


def _of_scoring(settings: CommonSettings, sets: Sets, takes_reference: bool) -> Unused:
    indexes = {"data": sets.data, "cross": sets.cross}
    if not takes_reference:
        yield ["eval.references"], "only a network with render.reference=neutral takes references"
    if not any(index.references for index in indexes.values()):
        yield ["eval.references"], "no subject has a neutral scan"
    has_files = any(record.landmarks for index in indexes.values() for record in index.records)
    if settings.eval.landmarks == "dataset" and not has_files:
        yield ["eval.landmarks"], "no scan has a landmark file"
    for name, index in indexes.items():
        if all(record.level is None for record in index.records):
            yield [f"{name}.levels"], "its scans have no levels"
        if not index.under_conditions:
            yield [f"{name}.robustness"], "it has no scans of poses or occlusions"
    if isinstance(settings, LearningSettings):
        split = settings.split
        if split.kind == "file" and read_split(split.path, sets.data.subjects).val:
            yield ["split.val", "split.seed"], f"{split.path} lists who validates"
        if split.rounds == 1 or not split.subjects:
            yield ["split.redraw"], "it needs split.subjects, and more than one of split.rounds"


def _of_relays(settings: TrainSettings, encoder: Encoder, mixer: object) -> Unused:
    taken = flattened({"render": config_of(encoder), "synthesis": config_of(mixer)})
    for name in settings.unreferenced:
        if name.startswith("size."):
            yield [name], "none of the chosen groups takes it"
        elif name in _RELAYED and name not in taken:
            group = (reader := _RELAYED[name]).partition(".")[0]
            is_overruled = _is_typed(group, settings) or _is_typed(reader, settings)
            if _is_typed(name, settings) or not is_overruled:
                cause = f"it stands for {reader}, which the chosen {group} lacks or sets itself"
                yield [name], f"{cause}. Leave it out, or give the settings of {group} directly"


def _of_faces(settings: TrainSettings, sets: Sets, encoder: Encoder) -> Unused:
    values = flattened(settings.model_dump())

    def named(group: str, names: str) -> list[str]:
        return [f"{group}.{name}" for name in names.split()]

    def is_ours(group: str) -> bool:
        return str(values.get(f"{group}.{TARGET}")).startswith("fer3dnet.")

    if is_ours("synthesis"):
        if (choice := values.get("synthesis.choice")) != "different":
            cause = "only synthesis.choice=different uses bending energies"
            yield named("synthesis", "energy neighbours rims"), cause
        if choice == "single":
            yield named("synthesis", "share cap"), "synthesis.choice=single makes no trios"
        if values.get("synthesis.energy") == "dense":
            yield ["synthesis.neighbours"], "synthesis.energy=dense uses every vertex"
        if NEUTRAL not in sets.data.classes:
            yield ["synthesis.weakest_mm"], "it is measured from neutral, which is no class here"
    if is_ours("render") and values.get("render.surface") == "zbuffer":
        yield ["render.smoothness"], "it is for render=gridfit"
    if is_ours("transforms.sensor"):
        if not values.get("transforms.sensor.rescans", 1):
            yield named("transforms.sensor", "std blurred"), "there are no render.rescans"
        if not encoder.layout.detail.stop:
            yield ["transforms.sensor.blurred"], "only maps are blurred"
    if is_ours("transforms.noise") and not values.get("transforms.noise.std", 1):
        yield ["transforms.noise.smooth"], "there is no render.noise"
    if is_ours("transforms.lighting") and not encoder.uses_colour:
        names = named("transforms.lighting", "brightness tint shading absent")
        yield names, "only colour is lit; add render.texture=true"
    if is_ours("model") and values.get("model.large_layers") == 0:
        yield ["model.kernel_size"], "it is the size of the model.large_layers, and there are none"
    if is_ours("loss") and values.get("loss.name") == "binary":
        names = ["loss.label_smoothing", "training.label_smoothing"]
        yield names, "the binary loss smooths no labels"


def _of_training(settings: TrainSettings) -> Unused:
    if not settings.init:
        yield ["training.init_rate"], "it is for fine-tuning; add init=builtin or a checkpoint"
    if settings.split.kind != "folds":
        names = ["fold_reports", *["jobs"] * (settings.jobs != 1)]
        yield names, "it is for the folds of a protocol such as split=kfold"
    if settings.training.workers:
        yield ["training.render_on_gpu"], "the processes of training.workers render on the CPU"
    trainer, batches = settings.trainer, settings.training.epoch_steps
    if limit := trainer.get("limit_train_batches"):
        batches = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
    steps = math.ceil(batches / (trainer.get("accumulate_grad_batches") or 1))
    most_steps, epochs = (trainer.get(name) or -1 for name in ("max_steps", "max_epochs"))
    ends = "trainer.max_steps", "trainer.max_epochs"
    are_both_meant = _is_typed(ends[0], settings) or len({*map(settings.given.get, ends)}) == 1
    if 0 < most_steps < steps * epochs and not are_both_meant:
        cause = f"the run ends after {most_steps:,} steps, before that; add trainer.max_steps=-1"
        yield ["trainer.max_epochs"], cause

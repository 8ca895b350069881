"""Every step from a stored format to the next, so that what earlier releases wrote still opens.

Each step takes the plain values of one format, and returns those of the following one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from math import log
from typing import Any

from fer3dnet.core.cache import digest

Stored = dict[str, Any]
Steps = Mapping[int, Callable[[Stored], Stored]]

# The hash of the landmark weights that releases 0.1.0 and 0.2.0 shipped.
_SHIPPED_LANDMARK_NET = "b2822f70abe0be3bac9a03f3e30eee08"


def upgraded_checkpoint(content: Stored) -> Stored:
    """Return a checkpoint's content as of today, with that of a baseline's network."""
    section = _upgraded(content["fer3dnet"], {1: _checkpoint_to_2, 2: _checkpoint_to_3})
    content = content | {"fer3dnet": section}
    if network := section.get("baseline", {}).get("network"):
        section["baseline"]["network"] = upgraded_checkpoint(network)
    content = _checkpoint_to_4(content) if section["format_version"] == 3 else content
    return content | {"fer3dnet": _upgraded(content["fer3dnet"], {4: _checkpoint_to_5})}


def upgraded_run(state: Stored) -> Stored:
    """Return the content of a run.json, as of today."""
    return _upgraded(state, {1: _run_to_2, 2: _run_to_3, 3: _run_to_4, 4: _run_to_5})


def upgraded_metrics(metrics: Stored) -> Stored:
    """Return the content of a metrics.json, as of today. Its scores stay as they were."""
    steps = {1: _metrics_to_2, 2: _metrics_to_3, 3: _metrics_to_4, 4: _metrics_to_5}
    return _upgraded(metrics, steps)


def upgraded_predictions(rows: Iterable[Stored], classes: Sequence[str]) -> Iterator[Stored]:
    """Yield the rows of a predictions.csv, as of today.

    Before format 3, a scan that failed had no subject or class. So that it can count as wrong,
    each stands for a person of its own, and they take the classes in turn.
    """
    truths = cycle(classes)
    for row in rows:
        guessed = {} if row["truth"] else {"subject": row["file"], "truth": next(truths)}
        yield {"content": "", "fold": "", "reference": "", **row, **guessed}


def upgraded_landmark_net(version: int, weights: Stored) -> Stored:
    """Return the tensors of a landmark network as of today. Formats 1 and 2 are the same."""
    return _landmark_net_to_3(weights) if version < 3 else weights


def _upgraded(stored: Stored, steps: Steps) -> Stored:
    while (version := stored["format_version"]) in steps:
        stored = steps[version](stored) | {"format_version": version + 1}
    return stored


def _checkpoint_to_2(section: Stored) -> Stored:
    """Format 1 knew frontal images and one kind of model, and had no temperature."""
    return section | {
        "model": {"kind": "vgg", **section["model"]},
        "landmark_net": None,
        "temperature": 1,
    }


def _checkpoint_to_3(section: Stored) -> Stored:
    """Format 2 posed scans by a stored mean face, and did not calibrate a baseline.

    Where it held the shipped landmark network, None now stands for today's.
    """

    def with_landmark_net(holder: Stored) -> Stored:
        weights = holder["landmark_net"]
        is_own = (
            weights
            and digest(*(weights[k].numpy() for k in sorted(weights))) != _SHIPPED_LANDMARK_NET
        )
        return holder | {"landmark_net": _landmark_net_to_3(weights) if is_own else None}

    section = {name: value for name, value in section.items() if name != "anchors"}
    if "baseline" in section:
        baseline = {"temperatures": [1.0, 1.0], **section["baseline"]}
        if network := baseline[
            "network"
        ]:  # A scan is now registered once, as that network was taught.
            baseline["landmark_net"] = network["fer3dnet"].get("landmark_net")
        return section | {"baseline": with_landmark_net(baseline)}
    return with_landmark_net(section)


def _checkpoint_to_4(content: Stored) -> Stored:
    """Format 3 named its parts by `kind`, and standardised the inputs inside its networks."""
    section = content["fer3dnet"] | {"format_version": 4}
    provenance = dict(section["provenance"])
    config = provenance["config"]
    section["provenance"] = provenance
    provenance["fingerprints"] = provenance.pop("traces")
    provenance["simulated"] = not any(d["root"] for d in [config["data"], *config["pool"].values()])
    provenance["config"] = config | _sets_to_4(config)
    if baseline := section.get("baseline"):
        section["baseline"] = baseline | {
            "cascade": baseline["cascade"] and _renamed(baseline["cascade"], "spreads", "stds"),
            "machines": {
                name: [svm, _renamed(tuning, "penalty", "C"), rows]
                for name, (svm, tuning, rows) in baseline["machines"].items()
            },
        }
        return content | {"fer3dnet": section}
    weights = {
        name.removeprefix("network."): value for name, value in content["state_dict"].items()
    }
    encoder = _part_to_4({"kind": "frontal", **section.pop("render")})
    section |= {
        "model": _part_to_4(section["model"]),
        "encoder": {
            name: value for name, value in encoder.items() if name not in ("rescans", "noise")
        }
        | {"vertices": len(section["template"]["vertices"])},
        "standardiser": {"mean": weights.pop("mean"), "std": weights.pop("spread")},
    }
    return content | {
        "fer3dnet": section,
        "state_dict": {f"model.{name}": value for name, value in weights.items()},
        "history": [e | {"train/loss": [e["train/loss"]]} for e in content.get("history", [])],
    }


def _checkpoint_to_5(section: Stored) -> Stored:
    """Format 4 had no sketches of geometry among its fingerprints. Its hashes still hold."""
    return _without_ignored_stage(section)


def _without_ignored_stage(holder: Stored) -> Stored:
    """Format 4 took a stage for torchvision's networks, and ignored it."""
    model = holder.get("model") or {}
    if model.get("library") == "torchvision" and model["_target_"].startswith("fer3dnet."):
        return holder | {"model": model | {"stage": None}}
    return holder


def _part_to_4(settings: Stored) -> Stored:
    """Name a part by its class, and add the settings that it has gained at their old values."""
    kind, rest = (
        settings["kind"],
        {name: value for name, value in settings.items() if name != "kind"},
    )
    backbone = "models.backbone.Backbone", {"library": kind, "channels": "mixed", "stage": None}
    maps: Stored = {"symmetric": None, "texture": False, "reference": "none"}
    target, added = {
        "trios": ("synthesis.trio_means.TrioMeans", {}),
        "wide": ("synthesis.wide.WideMixing", {}),
        "frontal": ("encoders.frontal.FrontalImages", {"reference": "none"}),
        "maps": ("encoders.maps.TemplateMaps", maps),
        "vgg": ("models.vgg.VGG", {}),
        "compact": ("models.compact.Compact", {}),
        "timm": backbone,
        "torchvision": backbone,
    }[kind]
    return {"_target_": f"fer3dnet.{target}", **rest, **added}


def _sets_to_4(settings: Stored) -> Stored:
    """Format 3 gave every set the settings of every kind."""

    def dataset(old: Stored) -> Stored:
        name, own = {
            "bu3dfe": ("BU3DFE", {}),
            "bu4dfe": ("BU4DFE", {"frames": old["frames"]}),
            "bosphorus": ("Bosphorus", {"labels": "emotions", "robustness": False}),
            "folder": ("Folder", {"subject_pattern": old["subject_pattern"]}),
            "manifest": ("Manifest", {}),
        }[old["kind"]]
        own |= {"root": old["root"], "simulated": False}
        if not old["root"]:
            scanner = "studio" if old["kind"] == "bu3dfe" else "field"
            name, own = (
                "Demo",
                {"simulated_subjects": old["simulated_subjects"], "scanner": scanner},
            )
        kept = {key: old[key] for key in ("levels", "neutral", "complete_subjects")}
        return {"_target_": f"fer3dnet.datasets.{name.lower()}.{name}", **kept, **own}

    sets = {name: settings[name] and dataset(settings[name]) for name in ("data", "cross")}
    return sets | {"pool": {name: dataset(each) for name, each in settings["pool"].items()}}


def _landmark_net_to_3(weights: Stored) -> Stored:
    """Add parts that leave its landmarks as they were.

    It ignores where the holes are, finds nothing covered, and expects errors of 4 mm at the jaw,
    1.5 mm at the brows and 1 mm elsewhere, as the fit then assumed.
    """
    first = weights["fine.0.0.weight"]
    wider = first.new_zeros(16, 20, 3, 3)
    wider[:, :16] = first
    return weights | {
        "fine.0.0.weight": wider,
        "covered.weight": first.new_zeros(1, 48, 1, 1),
        "covered.bias": first.new_full((1,), -5),
        "error_weights": first.new_zeros(68, 48, 2),
        "error_bias": first.new_tensor([[log(mm)] * 2 for mm in [4] * 17 + [1.5] * 10 + [1] * 41]),
    }


def _run_to_2(state: Stored) -> Stored:
    """Add the settings that format 1 lacked, at the values that give what its runs did."""
    if "model" not in (identity := state["identity"]):
        return state
    added: dict[str, Stored] = {
        "synthesis": {"kind": "trios", "choice": "different"},
        "render": {"kind": "frontal"},
        "model": {"kind": "vgg"},
        "training": {"label_smoothing": 0, "calibrate": False, "keep": "best"},
    }
    completed = {name: more | identity[name] for name, more in added.items()}
    return state | {"identity": identity | completed, "label": "paper"}


def _run_to_3(state: Stored) -> Stored:
    """Format 2 did not record which code had worked on a run.

    Its `paper` recipe did not calibrate. That changes no weight, so such a run is still the same.
    """
    return state | {"code": ["before 0.3.0"], "may_differ": ["training.calibrate"]}


def _run_to_4(state: Stored) -> Stored:
    """Format 3 had no groups for the transforms, loss, optimiser and schedule."""
    identity = state["identity"] | _sets_to_4(state["identity"])
    if "model" not in identity:
        return state | {"identity": identity}
    identity |= {name: _part_to_4(identity[name]) for name in ("synthesis", "render", "model")}
    training, render = identity["training"], identity["render"]
    if render.get("surface") == "zbuffer":
        del render["smoothness"]
    render["vertices"] = identity["synthesis"]["vertices"]
    if "output" in identity:
        identity["output"] |= {
            "format": {"png": None, "mesh": "mesh"}[identity["output"]["format"]]
        }
    identity |= {
        "trainer": {"log_every_n_steps": 10, **identity["trainer"]},
        "transforms": {
            name: {"_target_": f"fer3dnet.transforms.{name}.{cls}", **settings}
            for name, cls, settings in (
                ("sensor", "SensorFaults", {"rescans": render.get("rescans", 0)}),
                ("noise", "Noise", {"std": render.get("noise", 0)}),
                ("lighting", "Lighting", {}),
            )
        },
        "loss": {
            "_target_": "fer3dnet.training.losses.named_loss",
            "name": training["loss"],
            "label_smoothing": training["label_smoothing"],
        },
        "optimizer": {
            "_target_": "torch.optim.AdamW",
            "lr": training["learning_rate"],
            "weight_decay": training["weight_decay"],
        },
        "scheduler": {
            "_target_": "fer3dnet.training.schedule.warm_up_cosine",
            "warm_up": training["warm_up"],
        },
    }
    return state | {"identity": identity}


def _run_to_5(state: Stored) -> Stored:
    """The hash of a generated scan follows the code, though its people have stayed the same."""
    identity = _without_ignored_stage(state["identity"])
    sets = filter(None, [identity["data"], identity["cross"], *identity["pool"].values()])
    generated = "fer3dnet.datasets.demo.", "fer3dnet.datasets.population."
    free = ["scans"] * all(each["_target_"].startswith(generated) for each in sets)
    return state | {"identity": identity, "may_differ": [*state.get("may_differ", []), *free]}


def _metrics_to_2(metrics: Stored) -> Stored:
    """Format 1 asked about no scan twice."""
    return _with_parts(metrics, lambda part: {"distinct": part["count"], **part})


def _metrics_to_3(metrics: Stored) -> Stored:
    """Format 2 kept failures out of its scores, and did not name those whom it left out."""

    def completed(part: Stored) -> Stored:
        reasons = "of subjects whom the network has seen", "of untrained emotions"
        scans = sum(part["skipped"].get(reason, 0) for reason in reasons)
        left_out: Stored = {"scans": scans, "subjects": [], "classes": []}
        return part | {"failed_by_class": [], "left_out": left_out}

    return _with_parts(metrics, completed)


def _metrics_to_4(metrics: Stored) -> Stored:
    """Format 3 used no references, and had another name for an SVM's C."""
    if baseline := metrics.get("baseline"):
        tuning = {name: _renamed(each, "penalty", "C") for name, each in baseline["tuning"].items()}
        metrics = metrics | {"baseline": baseline | {"tuning": tuning}}
    return _with_parts(metrics, lambda part: {"referenced": 0, **part})


def _metrics_to_5(metrics: Stored) -> Stored:
    """Format 4 did not count the scans without colour."""
    return _with_parts(metrics, lambda part: {"without_colour": 0, **part})


def _renamed(stored: Stored, old: str, new: str) -> Stored:
    return {new if name == old else name: value for name, value in stored.items()}


def _with_parts(metrics: Stored, step: Callable[[Stored], Stored]) -> Stored:
    parts = metrics.keys() & {"val", "test", "cross", "test_robustness", "cross_robustness"}
    return metrics | {part: step(metrics[part]) for part in parts}

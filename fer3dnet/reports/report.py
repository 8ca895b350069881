"""The report of a run."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.datasets.cases import Images
from fer3dnet.evaluation.results import (
    PART_TITLES,
    Result,
    confusion_table,
    describe_cases,
    describe_score,
)
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.pages import write_page
from fer3dnet.reports.pictures import curves_picture, saliency_picture

MISTAKES = 6
_PACKAGES = ("fer3dnet", "torch", "pytorch-lightning", "numpy", "scipy", "numba")


def write_report(
    path: Path,
    metrics: Mapping[str, Any],
    split: Mapping[str, Any],
    config: str,
    history: Sequence[Mapping[str, float]] = (),
    mistakes: Mapping[str, Any] | None = None,
    **sections: Any,
) -> None:
    """Write report.html. Of `trios`, `tables` and `ranking`, it shows the sections given."""
    write_page(
        path,
        "report.html",
        name=path.parent.name,
        metrics=metrics,
        parts={title: metrics[part] for part, title in PART_TITLES.items() if part in metrics},
        split=split,
        mistakes={PART_TITLES[part]: cases for part, cases in (mistakes or {}).items()},
        curves=curves_picture(history) if history else None,
        config=config,
        versions={"Python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        confusion_table=confusion_table,
        describe_cases=describe_cases,
        describe_score=describe_score,
        **sections,
    )


def worst_mistakes(recogniser: Recogniser, result: Result, draw: Images) -> list[dict[str, Any]]:
    """Describe the wrong answers that were given with the most confidence."""
    chances, labels = result.probabilities, result.cases.labels
    wrong = np.flatnonzero(chances.argmax(1) != labels)
    worst = wrong[np.argsort(-chances[wrong].max(1), kind="stable")[:MISTAKES]]
    if not len(worst):
        return []
    images = draw(worst)
    return [
        {
            "name": Path(result.cases.names[case]).name,
            "truth": result.classes[labels[case]],
            "said": result.classes[chances[case].argmax()],
            "confidence": chances[case].max(),
            "picture": saliency_picture(recogniser.description.view, image, saliency),
        }
        for case, image, saliency in zip(worst, images, recogniser.saliency(images), strict=True)
    ]

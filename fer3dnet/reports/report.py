"""The report of a run."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.reports.pages import write_page
from fer3dnet.reports.pictures import curves_picture, saliency_picture
from fer3dnet.reports.results import PART_TITLES, Result, describe_cases, describe_score

MISTAKES = 6
_PACKAGES = ("fer3dnet", "torch", "pytorch-lightning", "numpy", "scipy", "numba")


def write_report(
    path: Path,
    recogniser: Recogniser,
    results: Mapping[str, Result],
    metrics: Mapping[str, Any],
    config: str,
    history: Sequence[Mapping[str, float]] = (),
    trios: bytes | None = None,
) -> None:
    """Write report.html. Curves and trios appear only if the run trained."""
    write_page(
        path,
        "report.html",
        name=path.parent.name,
        metrics=metrics,
        parts={PART_TITLES[part]: metrics[part] for part in results},
        split=recogniser.description.provenance["split"],
        mistakes={
            PART_TITLES[part]: _worst_mistakes(recogniser, result)
            for part, result in results.items()
            if part != "val"
        },
        curves=curves_picture(history) if history else None,
        trios=trios,
        config=config,
        versions={"Python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        describe_cases=describe_cases,
        describe_score=describe_score,
    )


def _worst_mistakes(recogniser: Recogniser, result: Result) -> list[dict[str, Any]]:
    """Describe the wrong answers that were given with the most confidence."""
    chances, labels = result.probabilities, result.cases.labels
    wrong = np.flatnonzero(chances.argmax(1) != labels)
    worst = wrong[np.argsort(-chances[wrong].max(1), kind="stable")[:MISTAKES]]
    if not len(worst):
        return []
    images = result.cases.images(worst)
    return [
        {
            "name": Path(result.cases.names[case]).name,
            "truth": result.classes[labels[case]],
            "said": result.classes[chances[case].argmax()],
            "confidence": chances[case].max(),
            "picture": saliency_picture(image, saliency),
        }
        for case, image, saliency in zip(worst, images, recogniser.saliency(images), strict=True)
    ]

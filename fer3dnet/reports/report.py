"""The report of a run."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fer3dnet.reports import summary
from fer3dnet.reports.pages import write_page
from fer3dnet.reports.pictures import curves_picture
from fer3dnet.reports.summary import PART_TITLES, ROBUSTNESS_TITLES

_PACKAGES = ("fer3dnet", "torch", "pytorch-lightning", "numpy", "scipy", "numba")


def write_report(
    path: Path,
    metrics: Mapping[str, Any],
    split: Mapping[str, Any],
    config: str,
    history: Sequence[Mapping[str, Any]] = (),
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
        robustness={t: metrics[part] for part, t in ROBUSTNESS_TITLES.items() if part in metrics},
        split=split,
        mistakes={PART_TITLES[part]: cases for part, cases in (mistakes or {}).items()},
        curves=curves_picture(history) if history else None,
        config=config,
        versions={"Python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        confusion_table=summary.confusion_table,
        describe_cases=summary.describe_cases,
        describe_counts=summary.describe_counts,
        describe_score=summary.describe_score,
        **sections,
    )

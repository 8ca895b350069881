"""The tables and the figure of Li et al."""

from collections.abc import Mapping, Sequence

import numpy as np

from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.baseline.descriptors import Face
from fer3dnet.baseline.fusion import TITLES, Descriptor, Method
from fer3dnet.baseline.methods import FUSIONS_OF_ALL, SUMMARISED, TABLES
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.raster.zbuffer import filled
from fer3dnet.reports.pictures import picture_grid, png, show
from fer3dnet.reports.tables import Table, as_markdown

_REACH = 88  # How far from the nose tip the figure shows, in mm.


def li_tables(
    confusions: Mapping[Method, Indices], classes: Sequence[str]
) -> dict[str, list[Table]]:
    """Lay out confusion matrices in percent as Li et al. do, leaving out what was not run."""

    def matrix(method: Method) -> Table:
        counts = confusions[method]
        columns = [*classes, "failed"] if counts[:, -1].any() else classes
        shares = 100 * counts[:, : len(columns)] / np.maximum(counts.sum(1, keepdims=True), 1)
        rows = [
            [name, *(f"{s:.2f}" for s in row)] for name, row in zip(classes, shares, strict=True)
        ]
        return [[f"{method} ({_accuracy(counts)})", *columns], *rows]

    tables = {
        title: [matrix(method) for method in methods if method in confusions]
        for title, methods in TABLES.items()
    }
    scores = [[str(m), _accuracy(confusions[m])] for m in SUMMARISED if m in confusions]
    whole = [matrix(method) for method in FUSIONS_OF_ALL if method in confusions]
    tables["Table 7: summary"] = [[["Method", "Accuracy, %"], *scores], *whole]
    return {title: each for title, each in tables.items() if each}


def _accuracy(confusion: Indices) -> str:
    return f"{100 * np.trace(confusion) / confusion.sum():.2f}"


def tables_page(tables: Mapping[str, Sequence[Table]], notes: Sequence[str]) -> str:
    """Write the tables in Markdown, below the notes that they need."""
    parts = ["# The tables of Li et al.\n", *(f"{note}\n" for note in notes)]
    for title, each in tables.items():
        parts += [f"## {title}\n", *map(as_markdown, each)]
    return "\n".join(parts)


def ranking_picture(
    ranked: Mapping[Descriptor, Mapping[str, Indices]], examples: Mapping[str, tuple[Face, Floats]]
) -> bytes:
    """Mark each emotion's best landmarks on a face with (49, 2) of them, a row for a descriptor."""
    figure, panels = picture_grid(len(ranked), len(examples), 1.9)
    window = np.s_[TIP_ROW - _REACH : TIP_ROW + _REACH + 1, TIP_COL - _REACH : TIP_COL + _REACH + 1]
    for row, (name, best) in zip(panels, ranked.items(), strict=True):
        for panel, (emotion, (face, marks)) in zip(row, examples.items(), strict=True):
            grey = 1 + filled(face.surface.depth) / 90
            if name == "hsog" and face.photograph is not None:
                grey = face.photograph / 255
            show(panel, grey[window][::-1], f"{TITLES[name]}: {emotion}")
            cols, rows = (marks * [1, -1] + _REACH).T
            panel.scatter(cols, rows, s=3, color="#2563be", linewidths=0)
            chosen = best.get(emotion, np.empty(0, int))
            sizes = np.linspace(34, 12, len(chosen))
            panel.scatter(cols[chosen], rows[chosen], sizes, "#d9261c", linewidths=0)
    return png(figure)

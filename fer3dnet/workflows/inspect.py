"""`fer3dnet inspect`."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from fer3dnet.align.pose import align_scan
from fer3dnet.align.register import register
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.errors import InputError, attempt, blaming
from fer3dnet.core.files import check_output, write_bytes
from fer3dnet.datasets.index import index_dataset
from fer3dnet.datasets.prepare import aligned_surfaces, registered_faces
from fer3dnet.datasets.records import DataSettings, Index
from fer3dnet.headmodel.face import embedded_anchors
from fer3dnet.headmodel.template import build_template
from fer3dnet.reports.inspection import fit_picture, scan_picture
from fer3dnet.reports.pages import write_page
from fer3dnet.scans.read import landmark_files, read_scan, split_name

SCAN_VERTICES, DATASET_VERTICES = 15_000, 4000
PICTURED_FITS = 24

log = logging.getLogger(__name__)


def inspect(
    path: Path, out: Path | None, subject_pattern: str | None, cache_dir: Path | None
) -> None:
    """Write a picture of a scan, or a page about a folder or manifest."""
    is_dataset = path.is_dir() or path.suffix.lower() in (".csv", ".tsv")
    suffix = ".html" if is_dataset else ".png"
    out = out or Path(f"{split_name(path.absolute())[0]}.inspect{suffix}")
    check_output(out, suffix)
    if is_dataset:
        _inspect_dataset(path, out, subject_pattern, Cache(cache_dir))
    else:
        _inspect_scan(path, out)


def _inspect_scan(path: Path, out: Path) -> None:
    marks = landmark_files([path]).get(path)
    scan, template = read_scan(path, marks), build_template(SCAN_VERTICES)
    surface = align_scan(scan)
    fit = register(surface, template, scan.landmarks)
    source = f"guided by {marks.suffix}" if marks else "found automatically"
    write_bytes(out, scan_picture(surface, fit, template, source))
    log.info("Wrote %s", out)
    with blaming(path):
        fit.checked()


def _recognised(path: Path, subject_pattern: str | None, cache: Cache) -> tuple[str, Index]:
    """Return the first kind of set as which the path can be read."""
    if not path.is_dir():
        return "manifest", index_dataset(DataSettings(kind="manifest", root=path), cache)
    for kind in ("bu3dfe", "bosphorus", "bu4dfe"):
        index = attempt(lambda data: index_dataset(data, cache), DataSettings(kind=kind, root=path))
        if isinstance(index, Index):
            return kind, index
    settings = DataSettings(kind="folder", root=path, subject_pattern=subject_pattern)
    return "folder", index_dataset(settings, cache)


def _inspect_dataset(path: Path, out: Path, subject_pattern: str | None, cache: Cache) -> None:
    kind, index = _recognised(path, subject_pattern, cache)
    log.info("%s: %s", kind, index)
    template = build_template(DATASET_VERTICES)
    registered = registered_faces(index.records, template, cache)
    ranked = sorted(
        zip(registered.records, registered.items, strict=True), key=lambda p: -p[1].residual_mm
    )
    fits: list[dict[str, Any]] = [
        {
            "path": record.path,
            "residual_mm": fit.residual_mm,
            "quality": fit.quality,
            "picture": None,
        }
        for record, fit in ranked
    ]
    pictured = [record for record, _ in ranked[:PICTURED_FITS]]
    surfaces = aligned_surfaces(pictured, embedded_anchors(), True, cache).items
    for row, surface, (_, fit) in zip(fits, surfaces, ranked, strict=False):
        row["picture"] = fit_picture(surface, fit, template)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    by_content = defaultdict(list)
    for record in index.records:
        counts[record.subject or "unnamed"][record.emotion] += 1
        if not isinstance(content := attempt(cache.file_digest, record.path), InputError):
            by_content[content].append(record.path)
    write_page(
        out,
        "dataset.html",
        name=path.absolute().name,
        kind=kind,
        index=index,
        failures=registered.failures,
        duplicates=[files for files in by_content.values() if len(files) > 1],
        fits=fits,
        emotions=EMOTIONS,
        counts={"all": sum(counts.values(), Counter()), **dict(sorted(counts.items()))},
    )
    log.info("Wrote %s", out)

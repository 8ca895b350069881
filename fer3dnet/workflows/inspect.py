"""`fer3dnet inspect`."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from fer3dnet.align.correspondence import check_fit
from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.align.register import register
from fer3dnet.align.registered import VERTICES
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError, attempt, blaming
from fer3dnet.core.files import atomic, check_output, write_bytes
from fer3dnet.datasets import BU3DFE, BU4DFE, Bosphorus, Dataset, Folder, Manifest
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.registrar import Registrar, prepare_each
from fer3dnet.headmodel.template import build_template
from fer3dnet.reports.inspection import fit_picture, scan_picture
from fer3dnet.reports.pages import write_page
from fer3dnet.scans.read import landmark_files, read_scan, split_name
from fer3dnet.scans.results import noted, origin_facts
from fer3dnet.workflows.batch import is_result

DATASET_VERTICES = 4000
PICTURED_FITS = 24

log = logging.getLogger(__name__)


def inspect(
    path: Path, out: Path | None, subject_pattern: str | None, cache_dir: Path | None
) -> None:
    """Write a picture of a scan, or a page about a folder or manifest."""
    is_dataset = path.is_dir() or path.suffix.lower() in (".csv", ".tsv")
    suffix = ".html" if is_dataset else ".png"
    owner = None if out else path  # Namesakes share a default name, which the user did not choose.
    out = out or Path(f"{split_name(path.absolute())[0]}.inspect{suffix}")
    check_output(out, lambda file: is_result(file, "inspect", owner), suffix)
    if is_dataset:
        _inspect_dataset(path, out, subject_pattern, Cache(cache_dir))
    else:
        _inspect_scan(path, out)


def _inspect_scan(path: Path, out: Path) -> None:
    marks = landmark_files([path]).get(path)
    surface = register(read_scan(path, marks), guided=True)
    source = f"guided by {marks.suffix}" if marks else "found automatically"
    picture = scan_picture(surface, build_template(VERTICES), source)
    write_bytes(out, noted(picture, origin_facts("inspect", path, out)))
    log.info("Wrote %s", out)
    with blaming(path):
        check_fit(surface)


def _recognised(path: Path, subject_pattern: str | None, cache: Cache) -> tuple[str, Index]:
    """Return the first kind of set as which the path can be read."""
    last = Folder(path, subject_pattern) if path.is_dir() else Manifest(path)
    licensed: list[Dataset] = [BU3DFE(path, levels=None), Bosphorus(path), BU4DFE(path)]
    for dataset in licensed if path.is_dir() else []:
        if not isinstance(index := attempt(dataset.index, cache), InputError):
            return type(dataset).__name__.lower(), index
    return type(last).__name__.lower(), last.index(cache)


def _inspect_dataset(path: Path, out: Path, subject_pattern: str | None, cache: Cache) -> None:
    kind, index = _recognised(path, subject_pattern, cache)
    log.info("%s: %s", kind, index)
    template = build_template(DATASET_VERTICES)
    registrar = Registrar(load_landmark_net(), cache, "guide")

    def fit(record: Record) -> dict[str, Any]:
        surface = registrar.for_training(record)
        return {
            "record": record,
            "path": record.path,
            "residual_mm": surface.residual_mm,
            "quality": surface.quality,
            "picture": None,
        }

    registered = prepare_each(fit, index.records)
    fits = sorted(registered.items, key=lambda row: row["quality"])
    for row in fits[:PICTURED_FITS]:
        row["picture"] = fit_picture(registrar(row["record"]), template)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    by_content = defaultdict(list)
    for record in index.records:
        counts[record.subject or "unnamed"][record.label] += 1
        if not isinstance(content := attempt(record.digest, cache), InputError):
            by_content[content].append(record.path)
    with atomic(out) as page:
        write_page(
            page,
            "dataset.html",
            name=path.absolute().name,
            kind=kind,
            index=index,
            failures=list(registered.errors.values()),
            duplicates=[files for files in by_content.values() if len(files) > 1],
            fits=fits,
            classes=index.classes,
            counts={"all": sum(counts.values(), Counter()), **dict(sorted(counts.items()))},
        )
        page.write_bytes(noted(page.read_bytes(), origin_facts("inspect", path, out)))
    log.info("Wrote %s", out)

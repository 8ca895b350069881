"""From settings to the list of scans."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fer3dnet.core.cache import Cache, digest
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.files import files_under, write_text
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.datasets import licensed, own
from fer3dnet.datasets.people import spelt_one_way
from fer3dnet.datasets.records import DataSettings, Index
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.scans.read import landmark_files
from fer3dnet.simulate.layouts import LEVELS, MARKER, Layout, simulate

_EXPECTED = {
    "bu3dfe": "files such as F0001_AN02WH_F3D.wrl",
    "bu4dfe": "files such as F001/Angry/000.wrl",
    "bosphorus": "files such as bs000_E_ANGER_0.bnt",
    "folder": f"scans in folders named {', '.join(EMOTIONS)}",
    "manifest": "a row for each scan",
}


def index_dataset(settings: DataSettings, cache: Cache) -> Index:
    """List a set's labelled scans, at any depth below its root.

    Raises:
        InputError: The root is missing, or holds nothing to use.
    """
    root = settings.root or _simulated_root(settings, cache)
    index = Index()
    with blaming(root):
        files = [] if settings.kind == "manifest" else files_under(root)
        for entry in _entries(settings, root, files, cache):
            if isinstance(entry, str):
                index.skipped[entry] += 1
            else:
                index.records.append(entry)
        beside = landmark_files([record.path for record in index.records])
        index.records = [
            replace(
                record,
                level=None if record.emotion == "neutral" else record.level,
                landmarks=record.landmarks or beside.get(record.path),
            )
            for record in index.records
        ]
        index = _of_known_classes(replace(index, records=spelt_one_way(index.records)))
        if settings.kind == "folder" and settings.subject_pattern:
            own.check_pattern(index, settings.subject_pattern)
        index = _selected(index, settings)
        if not index.records:
            raise InputError(f"found {index}; {settings.kind} needs {_EXPECTED[settings.kind]}")
    folders = {folder for record in index.records for folder in record.path.parents}
    index.simulated = any(map(_is_simulated, folders))
    return index


def pooled(main: Index, others: Mapping[str, Index]) -> Index:
    """Join sets. Subjects of the others get their set's name, so no two people share a name."""
    joined = Index(list(main.records), main.skipped.copy(), main.simulated, list(main.left_out))
    for name, index in others.items():
        for ours, theirs in ((joined.records, index.records), (joined.left_out, index.left_out)):
            ours += [replace(r, subject=r.subject and f"{name}/{r.subject}") for r in theirs]
        joined.skipped += index.skipped
        joined.simulated |= index.simulated
    return joined


def _entries(
    settings: DataSettings, root: Path, files: list[Path], cache: Cache
) -> licensed.Entries:
    match settings.kind:
        case "bu3dfe":
            return licensed.bu3dfe(files)
        case "bu4dfe":
            return licensed.bu4dfe(files, settings.frames, cache)
        case "bosphorus":
            return licensed.bosphorus(files)
        case "folder":
            return own.folder(root, files, settings.subject_pattern)
        case "manifest":
            return own.manifest(root)


def _is_simulated(folder: Path) -> bool:
    """Our simulator leaves a marker, and the benchmark's puts its ground truth beside its sets."""
    beside_truth = folder.name in ("studio", "field") and (folder.parent / "truth").is_dir()
    return beside_truth or (folder / MARKER).exists()


def _of_known_classes(index: Index) -> Index:
    for name in sorted({record.emotion for record in index.records} - {*EMOTIONS}):
        reason = f"in the folder {name}, which names no emotion"
        index = index.of_emotions({record.emotion for record in index.records} - {name}, reason)
    return index


def _selected(index: Index, settings: DataSettings) -> Index:
    if settings.levels is not None:
        wanted = (None, *settings.levels)
        index = index.only([r for r in index.records if r.level in wanted], "at other levels")
    if not settings.neutral:
        index = index.only([r for r in index.records if r.emotion != "neutral"], "neutral")
    return index.of_complete_subjects() if settings.complete_subjects else index


def _simulated_root(settings: DataSettings, cache: Cache) -> Path:
    """Return the demo set's folder in the cache, simulating it if it is not all there."""
    if not settings.simulated_subjects or settings.kind not in ("bu3dfe", "bosphorus"):
        raise InputError(f"the {settings.kind} set needs its root, such as data.root=DIR")
    layout: Layout = "bu3dfe" if settings.kind == "bu3dfe" else "bosphorus"
    levels = tuple(level for level in LEVELS if level in (settings.levels or LEVELS))
    key = digest(code_fingerprint(simulate.__module__), settings.simulated_subjects, levels)
    root = cache.folder / "demo" / f"{layout}-{key[:8]}"
    receipt = root.with_suffix(".sizes")

    def sizes() -> str:
        return digest([(path.name, path.stat().st_size) for path in files_under(root)])

    with cache.lock(root):
        if not (root.exists() and receipt.exists() and receipt.read_bytes() == sizes().encode()):
            shutil.rmtree(root, ignore_errors=True)
            simulate(root, layout, load_head_model(), settings.simulated_subjects, 0, levels)
            write_text(receipt, sizes())
    return root

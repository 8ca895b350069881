"""BU-3DFE, BU-4DFE and Bosphorus, in the folders and names they are distributed with."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fer3dnet.align.pose import ALIGNMENT_VERSION, align_scan
from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import emotion_named
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.records import Record
from fer3dnet.scans.codes import BOSPHORUS_CODES, BU3DFE_CODES
from fer3dnet.scans.read import read_scan, split_name

# For each scan file: its record, or the reason for passing over it.
Entries = Iterator[Record | str]

_BU3DFE = re.compile(
    rf"([FM]\d{{4}})_({'|'.join(BU3DFE_CODES.values())})0([0-4])[A-Z]{{2}}_(F3D|RAW)"
)
_BOSPHORUS = re.compile(r"(BS\d{3})_(([A-Z]+)_[A-Z0-9]+)_\d+")
_OTHER_CLASSES = {
    **dict.fromkeys(("LFAU", "UFAU", "CAU"), "showing action units"),
    **dict.fromkeys(("YR", "PR", "CR"), "showing head poses"),
    "O": "occluded",
    "IGN": "marked to be ignored",
}
_MISNAMED, _REPEATED = "not named as in this dataset", "with the name of an earlier file"


def bu3dfe(files: list[Path]) -> Entries:
    """Index the cropped meshes."""
    emotions = {code: emotion for emotion, code in BU3DFE_CODES.items()}
    for path, match in _matches(files, ".wrl", _BU3DFE):
        if isinstance(match, str):
            yield match
        elif match[4] == "RAW":
            yield "uncropped RAW meshes"
        else:
            yield Record(path, match[1], emotions[match[2]], int(match[3]))


def bosphorus(files: list[Path]) -> Entries:
    """Index the neutral and emotion scans. No other class is taken for neutral."""
    emotions = {code: emotion for emotion, code in BOSPHORUS_CODES.items()}
    for path, match in _matches(files, ".bnt", _BOSPHORUS):
        if isinstance(match, str):
            yield match
        elif match[2] in emotions:
            yield Record(path, match[1].lower(), emotions[match[2]])
        else:
            yield _OTHER_CLASSES.get(match[3], _MISNAMED)


def _matches(
    files: list[Path], suffix: str, pattern: re.Pattern[str]
) -> Iterator[tuple[Path, re.Match[str] | str]]:
    seen = set()
    for path in files:
        stem, ending = split_name(path)
        if ending == suffix:
            match = pattern.fullmatch(stem := stem.upper())
            yield path, _MISNAMED if not match else _REPEATED if stem in seen else match
            seen.add(stem)


def bu4dfe(files: list[Path], frames: int, cache: Cache) -> Entries:
    """Index the `frames` of each sequence that are furthest from its first.

    A subject's neutral scan is the first frame of their first sequence.
    """
    found: dict[str, dict[tuple[str, str], dict[int, Path]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for path in files:
        (stem, suffix), subject = split_name(path), path.parent.parent.name.upper()
        emotion = emotion_named(path.parent.name)
        if emotion and stem.isdecimal() and re.fullmatch(r"[FM]\d{3}", subject):
            found[suffix][subject, emotion][int(stem)] = path
        elif suffix == ".wrl":
            yield _MISNAMED
    sequences = {key: dict(sorted(paths.items())) for key, paths in sorted(found[".wrl"].items())}
    distances = thread_map(
        lambda paths: _distances(list(paths.values()), cache),
        list(sequences.values()),
        "Finding peak frames",
    )
    has_neutral = set()
    for ((subject, emotion), paths), distance in zip(sequences.items(), distances, strict=True):
        peaks, marks = (
            np.argsort(-distance, kind="stable")[:frames],
            found[".bnd"][subject, emotion],
        )
        for place, (number, path) in enumerate(paths.items()):
            if np.isnan(distance[place]):
                yield "frames that cannot be aligned, or whose first frame cannot"
            elif place == 0 and subject not in has_neutral:
                has_neutral.add(subject)
                yield Record(path, subject, "neutral", None, marks.get(number))
            elif place and place in peaks:
                yield Record(path, subject, emotion, None, marks.get(number))
            else:
                yield "frames away from the peak"


def _distances(paths: list[Path], cache: Cache) -> Floats:
    """Return each aligned frame's mean difference in depth from the first, in mm."""

    def face(path: Path) -> Floats:
        depth = align_scan(read_scan(path)).depth
        return depth[TIP_ROW - 65 : TIP_ROW + 65, TIP_COL - 45 : TIP_COL + 45]

    def compute() -> dict[str, Array]:
        distances, first = np.full(len(paths), np.nan), attempt(face, paths[0])
        for place, path in enumerate(paths):
            if not isinstance(first, InputError) and not isinstance(
                depth := attempt(face, path), InputError
            ):
                distances[place] = np.nanmean(np.minimum(np.abs(depth - first), 15))
        return {"distances": distances}

    key = [ALIGNMENT_VERSION, *(attempt(cache.file_digest, path) for path in paths)]
    return cache.arrays("sequences", key, compute)["distances"]

"""BU-3DFE, BU-4DFE and Bosphorus, in the folders and names they are distributed with."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import emotion_named
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.sequences import distances_from_neutral
from fer3dnet.scans.codes import BOSPHORUS_CODES, BU3DFE_CODES
from fer3dnet.scans.read import split_name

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


def licensed_subject(path: Path) -> tuple[str, str] | None:
    """Return the set and the subject that a file is named for, whatever its format."""
    stem = split_name(path)[0].upper()
    if match := _BU3DFE.fullmatch(stem):
        return "bu3dfe", match[1]
    if match := _BOSPHORUS.fullmatch(stem):
        return "bosphorus", match[1].lower()
    return ("bu4dfe", frame[0]) if (frame := _frame(path)) else None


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
    """Index each subject's neutral frame, and the `frames` of each sequence furthest from it."""
    subjects: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    named = {path: frame for path in files if (frame := _frame(path))}
    found = {(frame, split_name(path)[1]): path for path, frame in named.items()}
    yield from (_MISNAMED for p in files if p not in named and split_name(p)[1] == ".wrl")
    for ((subject, emotion, _), suffix), path in sorted(found.items()):
        if suffix == ".wrl":
            subjects[subject][emotion].append(path)
    measured = thread_map(
        lambda sequences: distances_from_neutral(list(sequences.values()), cache),
        list(subjects.values()),
        "Finding peak frames",
    )
    for (subject, sequences), distances in zip(subjects.items(), measured, strict=True):
        neutral = next(iter(distances), None)
        for emotion, paths in sequences.items():
            usable = [path for path in paths if path in distances and path != neutral]
            # A sequence without a usable frame keeps its middle ones, which count as failures.
            middle = [path for path in paths[max(len(paths) - frames, 0) // 2 :] if path != neutral]
            peaks = (sorted(usable, key=distances.__getitem__, reverse=True) or middle)[:frames]
            for path in paths:
                if path == neutral or path in peaks:
                    label = "neutral" if path == neutral else emotion
                    yield Record(path, subject, label, None, found.get((named[path], ".bnd")))
                else:
                    yield "frames " + ("away from the peak" if path in usable else "that failed")


def _frame(path: Path) -> tuple[str, str, int] | None:
    """Read the subject, emotion and number in a name such as F001/Angry/000.wrl."""
    stem, subject = split_name(path)[0], path.parent.parent.name.upper()
    emotion = emotion_named(path.parent.name)
    if emotion and stem.isdecimal() and re.fullmatch(r"[FM]\d{3}", subject):
        return subject, emotion, int(stem)
    return None

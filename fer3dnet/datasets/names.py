"""The file names with which BU-3DFE, BU-4DFE and Bosphorus are distributed."""

import re
from collections.abc import Iterator
from pathlib import Path

from fer3dnet.core.emotions import emotion_named
from fer3dnet.core.files import files_under
from fer3dnet.scans.codes import BU3DFE_CODES
from fer3dnet.scans.read import split_name

BU3DFE_NAME = re.compile(
    rf"([FM]\d{{4}})_({'|'.join(BU3DFE_CODES.values())})0([0-4])[A-Z]{{2}}_(F3D|RAW)"
)
BOSPHORUS_NAME = re.compile(r"(BS\d{3})_([A-Z]+)_([A-Z0-9]+)_\d+")
MISNAMED, _REPEATED = "not named as in this dataset", "with the name of an earlier file"


def licensed_subject(path: Path) -> tuple[str, str] | None:
    """Return the set and the subject that a file is named for, whatever its format."""
    stem = split_name(path)[0].upper()
    if match := BU3DFE_NAME.fullmatch(stem):
        return "bu3dfe", match[1]
    if match := BOSPHORUS_NAME.fullmatch(stem):
        return "bosphorus", match[1].lower()
    return ("bu4dfe", frame[0]) if (frame := bu4dfe_frame(path)) else None


def matches(
    root: Path, suffix: str, pattern: re.Pattern[str]
) -> Iterator[tuple[Path, re.Match[str] | str]]:
    """Yield each file of a kind, with the match of its name or the reason for passing over it."""
    seen = set()
    for path in files_under(root):
        stem, ending = split_name(path)
        if ending == suffix:
            match = pattern.fullmatch(stem := stem.upper())
            yield path, MISNAMED if not match else _REPEATED if stem in seen else match
            seen.add(stem)


def bu4dfe_frame(path: Path) -> tuple[str, str, int] | None:
    """Read the subject, emotion and number in a name such as F001/Angry/000.wrl."""
    stem, subject = split_name(path)[0], path.parent.parent.name.upper()
    emotion = emotion_named(path.parent.name)
    if emotion and stem.isdecimal() and re.fullmatch(r"[FM]\d{3}", subject):
        return subject, emotion, int(stem)
    return None

"""Users' own sets: a folder for each emotion, or a manifest."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from fer3dnet.core.emotions import EMOTIONS, emotion_named
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.licensed import Entries
from fer3dnet.datasets.records import Index, Record
from fer3dnet.scans.read import is_scan

MAX_MANIFEST_BYTES = 100 * 2**20
_COLUMNS = ("file", "subject", "emotion", "level", "landmarks")
_TITLE_ROWS = 20


def folder(root: Path, files: list[Path], subject_pattern: str | None) -> Entries:
    """Index `root/EMOTION/...`. The pattern's match in the rest of the path is the subject.

    A folder that names no emotion gives records of its own name, for the caller to leave out.
    """
    try:
        pattern = re.compile(subject_pattern) if subject_pattern else None
    except re.error as error:
        raise InputError(f"subject_pattern is not a regular expression: {error}") from None
    for path in filter(is_scan, files):
        top, *rest = path.relative_to(root).parts
        name, emotion = _subject(pattern, "/".join(rest)) if pattern else None, emotion_named(top)
        if not rest:
            yield "outside the emotions' folders"
        elif pattern and emotion and not name:
            raise InputError(f"subject_pattern {pattern.pattern} finds no subject in it", path)
        else:
            yield Record(path, name, emotion or top)


def _subject(pattern: re.Pattern[str], path: str) -> str | None:
    """Search with accents composed, as a word would end at a separate one, and keep them as is."""
    match = pattern.search(unicodedata.normalize("NFC", path))
    if not match or not (name := match[min(pattern.groups, 1)]):
        return None
    return name if name in path else unicodedata.normalize("NFD", name)


def check_pattern(index: Index, subject_pattern: str) -> None:
    """Refuse a pattern that finds scans or expressions, so that one person would be many."""
    shown = {(record.subject, record.emotion) for record in index.records}
    if len(shown) == len(index.subjects) and len({emotion for _, emotion in shown}) > 1:
        raise InputError(
            f"subject_pattern {subject_pattern} finds no subject with two emotions, so it seems "
            f"to name scans and not people: {', '.join(index.subjects[:3])}. Make its first group "
            "the person alone or, if each person does show one emotion, use a manifest"
        )


def manifest(path: Path) -> Entries:
    """Index a CSV of file and emotion, and optionally subject, level and landmarks."""
    seen: dict[Path, int] = {}
    for line, row in _rows(path):
        file, emotion = _located(path, row["file"]), emotion_named(row["emotion"])
        level, marks = row.get("level"), row.get("landmarks")
        for column in ("file", "subject"):
            if row.get(column) == "":
                raise InputError(f"line {line} has no {column}")
        if not emotion:
            known = ", ".join(EMOTIONS)
            raise InputError(f"line {line} has the emotion {row['emotion']!r}, not one of {known}")
        if level and not (whole := re.fullmatch(r"(\d{1,6})([.,]0+)?", level)):
            raise InputError(f"line {line} has the level {level!r}, not a whole number")
        if seen.setdefault(file, line) != line:
            raise InputError(f"lines {seen[file]} and {line} both list {row['file']}")
        yield Record(
            file,
            row.get("subject"),
            emotion,
            int(whole[1]) if level and whole else None,
            _located(path, marks) if marks else None,
        )


def _located(manifest_path: Path, name: str) -> Path:
    return manifest_path.parent / name.replace("\\", "/")


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and cells of each row below the header, which sets the separator."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"it is larger than {MAX_MANIFEST_BYTES // 2**20} MB")
    try:
        text = path.read_text("utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
            for _, header in zip(range(_TITLE_ROWS), rows, strict=False):
                if {"file", "emotion"} <= set(names := [cell.lower() for cell in header]):
                    if repeated := [name for name in _COLUMNS if names.count(name) > 1]:
                        raise InputError(f"it has two columns named {repeated[0]}")
                    for row in rows:
                        if any(row[len(names) :]):
                            raise InputError(
                                f"line {reader.line_num} has more cells than the header"
                            )
                        yield (
                            reader.line_num,
                            dict(zip(names, row + [""] * len(names), strict=False)),
                        )
                    return
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"it is not a CSV file: {error}") from None
    raise InputError("it needs a header row with the columns file, subject and emotion")

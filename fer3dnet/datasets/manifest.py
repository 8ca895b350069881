"""A set that is listed in a CSV file."""

import csv
import io
import logging
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path

from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import part
from fer3dnet.core.settings import Location
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.spelling import class_name, folded, plain_name

MAX_MANIFEST_BYTES = 100 * 2**20
_COLUMNS = ("file", "subject", "label", "emotion", "level", "landmarks")
_TITLE_ROWS = 20
_DECIMAL = re.compile(r"-?[0-9]+([.,][0-9]+)?([Ee]\+[0-9]{2})?")
_THOUSANDS = re.compile(r"[0-9]{1,3}([., '][0-9]{3})+")
_SHORTENED = re.compile(r"[0-9]([.,][0-9]{1,10})?[Ee]\+(0[5-9]|[1-9][0-9]+)")

Rows = Mapping[int, Mapping[str, str]]  # The cells of each line, by column.

log = logging.getLogger(__name__)


@part
class Manifest(Dataset):
    """The rows of the file `root`: file and label, and optionally subject, level and landmarks."""

    root: Location

    expected = "a row for each scan"

    def records(self) -> Entries:
        """Read the rows, whose paths are relative to the manifest."""
        seen: dict[Path, int] = {}
        rows = dict(_rows(self.root))
        _check_numbers(rows, "subject")
        _check_numbers(rows, "emotion")
        _check_second_labels(rows)
        for line, row in rows.items():
            file, level, marks = (
                _located(self.root, row["file"]),
                row.get("level"),
                row.get("landmarks"),
            )
            for column in ("file", "subject", "emotion"):
                if row.get(column) == "":
                    raise InputError(f"line {line} has no {column.replace('emotion', 'label')}")
            if level and not (whole := re.fullmatch(r"(\d{1,6})([.,]0+)?", level)):
                raise InputError(f"line {line} has the level {level!r}, not a whole number")
            if seen.setdefault(file, line) != line:
                raise InputError(f"lines {seen[file]} and {line} both list {row['file']}")
            yield Record(
                file,
                row.get("subject"),
                row["emotion"],
                int(whole[1]) if level and whole else None,
                _located(self.root, marks) if marks else None,
            )


def _check_numbers(rows: Rows, column: str) -> None:
    """Refuse names that a spreadsheet may have taken for numbers, if that leaves any doubt."""
    lines = {row.get(column, ""): line for line, row in rows.items()}
    meanings: dict[Decimal, str] = {}
    for name in lines:
        if _SHORTENED.fullmatch(plain := plain_name(name)):
            raise InputError(
                f"line {lines[name]} has {name}, a long number that a spreadsheet has shortened; "
                "format the column as text, and enter its numbers again in full"
            )
        readings = [name.replace(",", ".")] if _DECIMAL.fullmatch(name) else []
        if _THOUSANDS.fullmatch(spaced := class_name(name)):
            readings.append(re.sub(r"\D", "", spaced))
        for other in (meanings.setdefault(Decimal(each), name) for each in readings):
            if plain_name(other) != plain:
                raise InputError(
                    f"lines {lines[other]} and {lines[name]} have {other} and {name}, which may be "
                    "one number; spell them alike, or if they differ put a letter before one"
                )


def _check_second_labels(rows: Rows) -> None:
    """Allow a `label` beside `emotion` only if it says the same, in words or as a numeric code."""
    emotions: dict[str, str] = {}
    codes: dict[str, str] = {}
    for line, row in rows.items():
        label, emotion = (folded(class_name(row.get(name, ""))) for name in ("label", "emotion"))
        if label not in ("", emotion) and not (
            _DECIMAL.fullmatch(label)
            and not _DECIMAL.fullmatch(emotion)
            and emotions.setdefault(label, emotion) == emotion
            and codes.setdefault(emotion, label) == label
        ):
            raise InputError(
                f"line {line} has the label {row['label']!r} and the emotion {row['emotion']!r}, "
                "and only one column can give the classes; rename or delete the other"
            )
    if codes:
        log.info("The classes are named by the column emotion, as label only numbers them")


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
                names = [cell.lower() for cell in header]
                if "emotion" not in names:
                    names = ["emotion" if name == "label" else name for name in names]
                if {"file", "emotion"} <= set(names):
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
    raise InputError("it needs a header row with the columns file, subject and label (or emotion)")

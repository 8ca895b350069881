"""Knowing a person again, however their scans are listed."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from fer3dnet.core.cache import digest
from fer3dnet.core.errors import InputError
from fer3dnet.datasets.names import licensed_subject
from fer3dnet.datasets.records import Index, Record
from fer3dnet.datasets.spelling import folded, plain_name

_MOST_DIGITS = 10


def spelt_one_way(records: Collection[Record]) -> list[Record]:
    """Give each subject their first spelling, or one person could be on both sides of a split.

    Raises:
        InputError: Two names differ only in letter case, and so may or may not be one person.
    """
    firsts: dict[str, str] = {}
    spellings: dict[str | None, str] = {}
    for name in sorted({record.subject for record in records if record.subject}):
        first = spellings[name] = firsts.setdefault(folded(name), name)
        if plain_name(first) != plain_name(name):
            raise InputError(
                f"the subjects {first!r} and {name!r} differ only in letter case; "
                "spell one person one way, and give two people different names"
            )
    return [replace(record, subject=spellings.get(record.subject)) for record in records]


def person_fingerprints(index: Index) -> dict[Path, set[str]]:
    """Hash each way in which a scan of one set says who it shows. Checkpoints store these.

    A licensed set's file names mean the same people in every copy. Any other
    name holds only in the scan's folder, and in a folder of that name that is theirs alone.
    """
    folders = _real_folders(index)
    owners: dict[Path, set[str | None]] = defaultdict(set)
    for record in index.every_record:
        for folder in folders[record.path]:
            owners[folder].add(record.subject)

    def facts(record: Record) -> list[tuple[object, ...]]:
        found: list[tuple[object, ...]] = []
        above = folders[record.path]
        if licensed := licensed_subject(record.path):
            found.append((above[0], licensed[1]) if index.simulated else licensed)
        if name := record.subject:
            found += [(above[0], name), (above[0], folded(name))]
            own = (folder for folder in above if owners[folder] == {name})
            found += [(folder,) for folder in own if folded(folder.name) == folded(name)]
        return found

    return {
        record.path: {_hashed(*fact) for fact in facts(record)} for record in index.every_record
    }


def possible_fingerprints(index: Index) -> dict[Path, set[str]]:
    """Hash what else a scan's person may be known by, which is looked for but never stored.

    Any folder above it may be a person's own. And before format 5, a checkpoint knew a number
    only as it was written, perhaps with zeros that a spreadsheet has since dropped.
    """
    folders = _real_folders(index)
    found = {path: set(map(_hashed, above)) for path, above in folders.items()}
    for record in index.every_record:
        if (number := plain_name(record.subject or "")).isdecimal():
            written = {f"{number}.0", *(number.zfill(n + 1) for n in range(_MOST_DIGITS))}
            found[record.path] |= {_hashed(folders[record.path][0], each) for each in written}
    return found


def _real_folders(index: Index) -> dict[Path, list[Path]]:
    """List the folders above each scan, innermost first, as they are without links."""
    real = {folder: folder.resolve() for folder in {r.path.parent for r in index.every_record}}
    return {r.path: [real[r.path.parent], *real[r.path.parent].parents] for r in index.every_record}


@cache
def _hashed(*fact: object) -> str:
    return digest(*fact)[:16]

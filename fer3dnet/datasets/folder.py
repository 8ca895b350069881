"""A set with a folder for each class."""

import re
import unicodedata

from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import part
from fer3dnet.core.settings import Location
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.records import Index, Record
from fer3dnet.scans.read import candidates, sifted


@part
class Folder(Dataset):
    """The scans in `root/CLASS/...`.

    Attributes:
        subject_pattern: A regular expression whose first group, in the path below the class's
            folder, is the subject. Without one, the set can be tested on but not split.
    """

    root: Location
    subject_pattern: str | None = None

    expected = "scans in a folder for each class, such as happy/ann.ply"

    def records(self) -> Entries:
        """Label each scan with the name of its top folder."""
        try:
            pattern = re.compile(self.subject_pattern) if self.subject_pattern else None
        except re.error as error:
            raise InputError(f"subject_pattern is not a regular expression: {error}") from None
        scans, reasons = sifted(candidates(self.root))
        yield from reasons
        for path in scans:
            top, *rest = path.relative_to(self.root).parts
            if rest:
                yield Record(path, _subject(pattern, "/".join(rest)) if pattern else None, top)
            else:
                yield "outside the classes' folders"

    def index(self, cache: Cache) -> Index:
        """Refuse a pattern that finds no one, or that finds scans so that one person is many."""
        index, pattern = super().index(cache), self.subject_pattern
        if pattern and (nameless := [r.path for r in index.records if not r.subject]):
            raise InputError(f"subject_pattern {pattern} finds no subject in it", nameless[0])
        shown = {(record.subject, record.label) for record in index.every_record}
        if pattern and len(shown) == len(index.subjects) and len(index.classes) > 1:
            raise InputError(
                f"subject_pattern {pattern} finds no subject with two classes, so it seems to "
                f"name scans and not people: {', '.join(index.subjects[:3])}. Make its first "
                "group the person alone or, if each person does show one class, use a manifest",
                self.root,
            )
        return index


def _subject(pattern: re.Pattern[str], path: str) -> str | None:
    """Search with accents composed, as a word would end at a separate one, and keep them as is."""
    match = pattern.search(unicodedata.normalize("NFC", path))
    if not match or not (name := match[min(pattern.groups, 1)]):
        return None
    return name if name in path else unicodedata.normalize("NFD", name)

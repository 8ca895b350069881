"""Which spellings mean the same subject or class."""

import re
import unicodedata

from fer3dnet.core.emotions import emotion_named

# A pooled set's subject has the set's name and a slash before it. 1,000 may be a thousand.
_WHOLE_NUMBER = re.compile(r"(^|/)(-?)0*([0-9]{1,40})(?:[.,](?!000$)0+)?$")


def plain_name(name: str) -> str:
    """Return one spelling for names that look alike, or are one whole number, as 007 and 7.0."""
    return _WHOLE_NUMBER.sub(r"\1\2\3", _visible(name))


def folded(name: str) -> str:
    """Return the `plain_name` without regard to letter case."""
    return plain_name(name).casefold()


def class_name(label: object) -> str:
    """Return the emotion that a label means, or else the label as it looks."""
    return emotion_named(str(label)) or _visible(str(label))


def _visible(name: str) -> str:
    """Put a name in NFKC, with plain spaces."""
    visible = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).split())

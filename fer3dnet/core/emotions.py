"""The classes, in the one order used everywhere."""

from collections.abc import Iterable

EMOTIONS = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")

_OTHER_NAMES = {
    "angry": "anger",
    "disgusted": "disgust",
    "afraid": "fear",
    "fearful": "fear",
    "happy": "happiness",
    "sad": "sadness",
    "surprised": "surprise",
}


def emotion_named(name: str) -> str | None:
    """Return the class that a noun or adjective means, in any letter case, or None."""
    name = name.strip().lower()
    return name if name in EMOTIONS else _OTHER_NAMES.get(name)


def emotions_among(names: Iterable[str]) -> tuple[str, ...]:
    """Return the emotions that occur, once each and in the usual order."""
    return tuple(sorted(set(names), key=EMOTIONS.index))

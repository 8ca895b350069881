"""The seven emotions, and the one order of classes that is used everywhere."""

from collections.abc import Iterable

NEUTRAL = "neutral"
EMOTIONS = (NEUTRAL, "anger", "disgust", "fear", "happiness", "sadness", "surprise")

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


def classes_among(labels: Iterable[str]) -> tuple[str, ...]:
    """Return each label once: the emotions in their usual order, and then the others sorted."""
    found = set(labels)
    return (*filter(found.__contains__, EMOTIONS), *sorted(found - {*EMOTIONS}))

"""The Bosphorus Database (Savran et al. 2008)."""

from typing import Literal

from fer3dnet.core.emotions import NEUTRAL
from fer3dnet.core.parts import part
from fer3dnet.core.settings import Location
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.names import BOSPHORUS_NAME, MISNAMED, matches
from fer3dnet.datasets.records import Record
from fer3dnet.scans.codes import BOSPHORUS_CODES

_ACTION_UNITS = ("LFAU", "UFAU", "CAU")
_CONDITIONS = {"YR": "yaw", "PR": "pitch", "CR": "yaw and pitch", "O": "occlusion"}
_PASSED_OVER = {
    **dict.fromkeys(_ACTION_UNITS, "showing action units"),
    **dict.fromkeys(("YR", "PR", "CR"), "showing head poses"),
    "E": "showing emotions",
    "O": "occluded",
    "IGN": "marked to be ignored",
}


@part
class Bosphorus(Dataset):
    """Range scans of emotions, action units, poses and occlusions.

    Attributes:
        labels: The classes beside neutral: the six `emotions`, or one for each label of the
            `action_units` scans, such as 12L.
        robustness: Whether to score the pose and occlusion scans too, apart and by kind. They
            show neutral faces.
    """

    root: Location
    labels: Literal["emotions", "action_units"] = "emotions"
    robustness: bool = False

    expected = "files such as bs000_E_ANGER_0.bnt"

    def records(self) -> Entries:
        """Read the subject and class in each file's name."""
        emotions = {code: emotion for emotion, code in BOSPHORUS_CODES.items()}
        for path, match in matches(self.root, ".bnt", BOSPHORUS_NAME):
            if isinstance(match, str):
                yield match
                continue
            subject, kind, name = match[1].lower(), match[2], match[3]
            emotion = emotions.get(f"{kind}_{name}")
            if emotion == NEUTRAL or (emotion and self.labels == "emotions"):
                yield Record(path, subject, emotion)
            elif kind in _ACTION_UNITS and self.labels == "action_units":
                yield Record(path, subject, name)
            elif kind in _CONDITIONS and self.robustness:
                yield Record(path, subject, NEUTRAL, condition=f"{_CONDITIONS[kind]} {name}")
            else:
                yield _PASSED_OVER.get(kind, MISNAMED) if emotion or kind != "E" else MISNAMED

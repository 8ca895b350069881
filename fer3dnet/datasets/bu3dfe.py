"""BU-3DFE (Yin et al. 2006)."""

from dataclasses import KW_ONLY

from fer3dnet.core.parts import part
from fer3dnet.core.settings import Location
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.names import BU3DFE_NAME, matches
from fer3dnet.datasets.records import Record
from fer3dnet.scans.codes import BU3DFE_CODES


@part
class BU3DFE(Dataset):
    """The cropped meshes: neutral, and six emotions at the `levels` that Khan and Gilani use."""

    root: Location
    _: KW_ONLY
    levels: tuple[int, ...] | None = (2, 3)

    expected = "files such as F0001_AN02WH_F3D.wrl"

    def records(self) -> Entries:
        """Read the subject, emotion and level in each file's name."""
        emotions = {code: emotion for emotion, code in BU3DFE_CODES.items()}
        for path, match in matches(self.root, ".wrl", BU3DFE_NAME):
            if isinstance(match, str):
                yield match
            elif match[4] == "RAW":
                yield "uncropped RAW meshes"
            else:
                yield Record(path, match[1], emotions[match[2]], int(match[3]))

"""BU-4DFE (Yin et al. 2008)."""

from collections import defaultdict
from pathlib import Path

from pydantic import PositiveInt

from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import NEUTRAL
from fer3dnet.core.files import files_under
from fer3dnet.core.parts import part
from fer3dnet.core.settings import Location
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.names import MISNAMED, bu4dfe_frame
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.sequences import distances_from_neutral
from fer3dnet.scans.read import split_name


@part
class BU4DFE(Dataset):
    """Each subject's neutral frame, and the `frames` of each sequence that are furthest from it."""

    root: Location
    frames: PositiveInt = 3

    expected = "files such as F001/Angry/000.wrl"

    def records(self) -> Entries:
        """Register every frame, to find the neutral one and the peaks."""
        return self._entries(Cache())

    def _entries(self, cache: Cache) -> Entries:
        files, frames = files_under(self.root), self.frames
        subjects: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        named = {path: frame for path in files if (frame := bu4dfe_frame(path))}
        found = {(frame, split_name(path)[1]): path for path, frame in named.items()}
        yield from (MISNAMED for p in files if p not in named and split_name(p)[1] == ".wrl")
        for ((subject, emotion, _), suffix), path in sorted(found.items()):
            if suffix == ".wrl":
                subjects[subject][emotion].append(path)
        measured = thread_map(
            lambda sequences: distances_from_neutral(list(sequences.values()), cache),
            list(subjects.values()),
            "Finding peak frames",
        )
        for (subject, sequences), distances in zip(subjects.items(), measured, strict=True):
            neutral = next(iter(distances), None)
            for emotion, paths in sequences.items():
                usable = [path for path in paths if path in distances and path != neutral]
                # A sequence without a usable frame keeps its middle ones, which count as failures.
                middle = [
                    path for path in paths[max(len(paths) - frames, 0) // 2 :] if path != neutral
                ]
                peaks = (sorted(usable, key=distances.__getitem__, reverse=True) or middle)[:frames]
                for path in paths:
                    if path == neutral or path in peaks:
                        label = NEUTRAL if path == neutral else emotion
                        yield Record(path, subject, label, None, found.get((named[path], ".bnd")))
                    else:
                        yield "frames " + (
                            "away from the peak" if path in usable else "that failed"
                        )

"""Finding the neutral face and the peaks in one person's sequences of scans."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fer3dnet.align.register import register
from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.cache import Cache
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.scans.read import read_scan

# A difference in depth counts up to this, so that a hole's rim does not outweigh the face.
LARGEST_MM = 15


def distances_from_neutral(sequences: Sequence[Sequence[Path]], cache: Cache) -> dict[Path, float]:
    """Return each frame's mean difference in depth from the person's neutral frame, in mm.

    A sequence may start or end at its peak, but nearly all pass through the neutral face. So the
    neutral frame is the first or last of a sequence that the other sequences come closest to. It
    is listed first. Frames that cannot be aligned are left out.
    """
    paths = [path for sequence in sequences for path in sequence]
    lengths = list(map(len, sequences))

    def compute() -> dict[str, Array]:
        found = [attempt(_face, path) for path in paths]
        usable = np.flatnonzero([not isinstance(face, InputError) for face in found])
        faces = np.array([found[frame] for frame in usable])
        if not len(faces):
            return {"frames": usable, "distances": faces}
        owners = np.repeat(np.arange(len(sequences)), lengths)[usable]
        starts = np.unique(owners, return_index=True)[1]
        ends = np.r_[starts, starts[1:] - 1, len(faces) - 1]
        distances = np.array([_distances(faces, faces[end]) for end in ends])
        best = np.minimum.reduceat(distances, starts, 1).sum(1).argmin()
        order = np.argsort(np.arange(len(faces)) != ends[best], kind="stable")
        return {"frames": usable[order], "distances": distances[best, order]}

    key = [code_fingerprint(__name__), lengths, *(attempt(cache.file_digest, p) for p in paths)]
    entry = cache.arrays("sequences", key, compute)
    return dict(zip((paths[f] for f in entry["frames"]), entry["distances"].tolist(), strict=True))


def _face(path: Path) -> Floats:
    """Return the depth from the chin to the brows, in mm."""
    depth = register(read_scan(path)).depth
    return depth[TIP_ROW - 65 : TIP_ROW + 65, TIP_COL - 45 : TIP_COL + 45].copy()


def _distances(faces: Floats, other: Floats) -> Floats:
    return np.nanmean(np.minimum(np.abs(faces - other), LARGEST_MM), (1, 2))

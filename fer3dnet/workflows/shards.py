"""Synthetic faces as WebDataset shards: tar files in which a sample's members share a name."""

import io
import json
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.files import atomic, npy_bytes
from fer3dnet.core.threads import thread_map
from fer3dnet.encoders.encoder import Encoder
from fer3dnet.raster.png import channels_png
from fer3dnet.scans.ply import format_ply
from fer3dnet.training.faces import SyntheticFaces

SHUFFLE_SEED = 0
_AT_ONCE = 64


class Shards:
    """A synthetic set in shuffled order, so that every shard mixes the classes.

    Attributes:
        numbers: The faces of each shard, by its file name.
    """

    def __init__(
        self,
        faces: SyntheticFaces,
        facts: Callable[[int], dict[str, Any]],
        name: str,
        size: int,
        kind: str,
    ) -> None:
        """Each face gets its `facts`, and is written as the `kind` png, npy or mesh."""
        self.faces, self.facts, self.kind = faces, facts, kind
        order = np.random.default_rng(SHUFFLE_SEED).permutation(len(faces))
        self.numbers = {
            f"{name}-{first // size:06d}.tar": order[first : first + size]
            for first in range(0, len(order), size)
        }

    def estimated_bytes(self) -> int:
        """Estimate the size of all shards from a sample."""
        sample = next(iter(self.numbers.values()))[:13]
        blocks = sum(1 + -(-len(content) // 512) for _, content in self._members(sample))
        return 512 * blocks * len(self.faces) // len(sample)

    def manifest(self, folder: Path) -> Iterator[dict[str, Any]]:
        """Yield a row for every face, as the written shards describe it."""
        for shard in self.numbers:
            with tarfile.open(folder / shard) as archive:
                files = (archive.extractfile(m) for m in archive if m.name.endswith(".json"))
                for facts in (json.load(file) for file in files if file):
                    yield {"shard": shard, **facts, "sources": ";".join(facts.get("sources", ()))}

    def write(self, folder: Path, shard: str) -> None:
        """Write one shard atomically."""
        numbers = self.numbers[shard]
        with atomic(folder / shard) as scratch, tarfile.open(scratch, "w") as archive:
            for first in range(0, len(numbers), _AT_ONCE):
                for name, content in self._members(numbers[first : first + _AT_ONCE]):
                    member = tarfile.TarInfo(name)
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))

    def _members(self, numbers: Indices) -> Iterator[tuple[str, bytes]]:
        faces, real = self.faces, self.faces.real
        batch: Any = faces.mixed(numbers) if self.kind == "mesh" else faces.batch(numbers, False)
        files = thread_map(
            lambda each: _file(faces.encoder, each, self.kind), [*batch["input"].numpy()]
        )
        for at, number in enumerate(numbers.tolist()):
            key, label = f"{number:08d}", int(batch["label"][at])
            sources = dict.fromkeys(batch["sources"][at].tolist() if "sources" in batch else ())
            facts = {
                "key": key,
                "label": label,
                "emotion": real.classes[label],
                **self.facts(number),
            }
            facts["sources"] = [real.names[face] for face in sources]
            yield f"{key}.cls", b"%d" % label
            yield f"{key}.json", json.dumps(facts).encode()
            yield f"{key}.{'ply' if self.kind == 'mesh' else self.kind}", files[at]


def _file(encoder: Encoder, encoded: Floats, kind: str) -> bytes:
    if kind == "npy":
        return npy_bytes(encoded)
    if kind == "mesh" and (mesh := encoder.mesh(encoded)):
        return format_ply(*mesh)
    greys = np.array(list(encoder.preview(encoded[: encoder.shape[0]]).values()))
    return channels_png(greys, rgb=encoder.file_format == "png")

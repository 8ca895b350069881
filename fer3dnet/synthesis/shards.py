"""Synthetic faces as WebDataset shards: tar files in which a sample's members share a name."""

import io
import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fer3dnet.core.files import atomic
from fer3dnet.raster.png import channels_png
from fer3dnet.raster.renderer import Renderer
from fer3dnet.scans.ply import format_ply
from fer3dnet.synthesis.synthetic import SyntheticSet

SHUFFLE_SEED = 0


class Shards:
    """A synthetic set in shuffled order, so that every shard mixes the classes."""

    def __init__(
        self, faces: SyntheticSet, name: str, size: int, renderer: Renderer | None
    ) -> None:
        """Without a `renderer`, the faces are written as meshes."""
        self.faces, self.renderer = faces, renderer
        order = np.random.default_rng(SHUFFLE_SEED).permutation(len(faces))
        self.trios = {
            f"{name}-{first // size:06d}.tar": order[first : first + size]
            for first in range(0, len(order), size)
        }

    def estimated_bytes(self) -> int:
        """Estimate the size of all shards from a sample."""
        sample = next(iter(self.trios.values()))[:13].tolist()
        blocks = sum(
            1 + -(-len(part) // 512) for trio in sample for part in self._members(trio).values()
        )
        return 512 * blocks * len(self.faces) // len(sample)

    def manifest(self) -> Iterator[dict[str, Any]]:
        """Yield a row for every face."""
        for shard, trios in self.trios.items():
            for trio in trios.tolist():
                yield {"shard": shard, **self._facts(trio)}

    def write(self, folder: Path, shard: str) -> None:
        """Write one shard atomically."""
        with atomic(folder / shard) as scratch, tarfile.open(scratch, "w") as archive:
            for trio in self.trios[shard].tolist():
                for name, content in self._members(trio).items():
                    member = tarfile.TarInfo(name)
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))

    def _facts(self, trio: int) -> dict[str, Any]:
        faces = self.faces
        group = faces.groups[faces.group_of[trio]]
        return {
            "key": f"{trio:08d}",
            "label": int(faces.labels[trio]),
            "emotion": group.emotion,
            "level": group.level,
            **{f"subject_{n}": faces.subjects[face] for n, face in enumerate(faces.trios[trio], 1)},
            "D": float(faces.differences[trio]),
        }

    def _members(self, trio: int) -> dict[str, bytes]:
        facts = self._facts(trio)
        members = {"cls": b"%d" % facts["label"], "json": json.dumps(facts).encode()}
        if self.renderer:
            (image,) = self.faces.images(np.array([trio]), self.renderer)
            members["png"] = channels_png(image, rgb=True)
        else:
            members["ply"] = format_ply(self.faces.face(trio), self.faces.template.triangles)
        return {f"{facts['key']}.{suffix}": content for suffix, content in members.items()}

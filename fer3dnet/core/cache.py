"""Arrays on disk, named by what they were computed from."""

import hashlib
import io
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from fer3dnet.core.arrays import Array
from fer3dnet.core.errors import blaming
from fer3dnet.core.files import write_bytes


def digest(*parts: object) -> str:
    """Hash arrays by their content and other values by their `repr`."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr((part.dtype, part.shape)).encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(repr(part).encode() + b"\0")
    return state.hexdigest()[:32]


def weight_arrays(network: Any) -> list[Array]:
    """Return a torch module's weights and buffers, for `digest`."""
    return [tensor.cpu().numpy() for tensor in network.state_dict().values()]


class Cache:
    """A folder that concurrent runs can share. Deleting any part of it loses only time."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_cache_path("fer3dnet")
        with blaming(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds people's faces.

    def arrays(
        self, kind: str, key: Sequence[object], compute: Callable[[], Mapping[str, Array]]
    ) -> Mapping[str, Array]:
        """Return the entry for `key`, computing it if it is absent or damaged.

        Of several runs that want the same entry, one computes it and the others wait.
        """
        path = self.folder / kind / f"{digest(*key)}.npz"
        if (entry := _load(path)) is not None:
            return entry
        with self.lock(path):
            if (entry := _load(path)) is None:
                _save(path, entry := compute())
        return entry

    def lock(self, path: Path) -> FileLock:
        """Return the lock that guards the making of `path`."""
        return FileLock(self.folder / "locks" / path.stem)

    def file_digest(self, path: Path) -> str:
        """Hash a file's content, reading it only if it changed since the last time."""

        def compute() -> dict[str, Array]:
            with blaming(path), path.open("rb") as file:
                return {"digest": np.array(hashlib.file_digest(file, "sha256").hexdigest())}

        with blaming(path):
            stat = path.stat()
        identity = [path.absolute(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        return str(self.arrays("digests", identity, compute)["digest"])


def _save(path: Path, entry: Mapping[str, Array]) -> None:
    """Write an .npz archive and then its CRC, as the archive's own do not cover its headers."""
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **entry)
    archive = buffer.getvalue()
    write_bytes(path, archive + _checksum(archive))


def _load(path: Path) -> Mapping[str, Array] | None:
    with suppress(OSError, ValueError, EOFError):
        content = path.read_bytes()
        if content[-4:] == _checksum(memoryview(content)[:-4]):
            return dict(np.load(io.BytesIO(content), allow_pickle=False))
    return None


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)

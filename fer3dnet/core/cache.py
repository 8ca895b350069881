"""Arrays on disk, named by what they were computed from."""

import hashlib
import io
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from fer3dnet.core.arrays import Array
from fer3dnet.core.errors import blaming
from fer3dnet.core.files import write_bytes
from fer3dnet.core.home import cache_folder

# No current code asks for an entry of earlier code, so disuse is what tells them apart.
KEPT_DAYS = 30
_DAY = 24 * 3600
_HASH = "[0-9a-f]" * 32
_ZIP_END = b"PK\5\6"  # Starts the last 22 bytes of a zip archive.

_file_digests: dict[tuple[object, ...], str] = {}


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
    return [each.cpu().numpy() for each in network.state_dict().values() if hasattr(each, "numpy")]


class Cache:
    """A folder that concurrent runs can share. Deleting any part of it loses only time."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        """Open the folder or the user's own, and once a day drop what has long been unused."""
        self.folder = Path(folder).expanduser() if folder else cache_folder("fer3dnet")
        with blaming(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds people's faces.
        tidied = self.folder / "locks" / "tidied"
        with suppress(OSError):  # A shared cache may be read-only.
            if not tidied.exists() or tidied.stat().st_mtime < time.time() - _DAY:
                write_bytes(tidied, b"")
                self.clear(unused_days=KEPT_DAYS)

    def files(self) -> Iterator[tuple[Path, os.stat_result]]:
        """Yield the cache's own files, and no others, as the folder may be one of the user's."""
        locks = {path.name: path for path in self.folder.glob(f"locks/{_HASH}")}
        demos = [each.with_suffix("") for each in self.folder.glob("demo/b*-????????.sizes")]
        others = [*locks.values(), *(path for demo in demos for path in demo.rglob("*.*"))]
        for path in [*self.folder.glob(f"*/{_HASH}.npz"), *others]:
            with suppress(OSError):  # Release 0.2.0 left demo sets, and entries without a CRC.
                if path.suffix != ".npz" or path.stem in locks or _ends_in_checksum(path):
                    yield path, path.stat()

    def clear(self, unused_days: float = 0) -> None:
        """Delete the entries that have not been used for so long."""
        for path, stat in list(self.files()):
            if not unused_days or stat.st_mtime < time.time() - unused_days * _DAY:
                path.unlink(missing_ok=True)

    def arrays(
        self, kind: str, key: Sequence[object], compute: Callable[[], Mapping[str, Array]]
    ) -> Mapping[str, Array]:
        """Return the entry for `key`, computing it if it is absent or damaged.

        Of several runs that want the same entry, one computes it and the others wait.
        """
        path = self.folder / kind / f"{digest(*key)}.npz"
        if (entry := _load(path)) is not None:
            with suppress(OSError):
                os.utime(path)
            return entry
        with FileLock(self.folder / "locks" / path.stem):
            if (entry := _load(path)) is None:
                _save(path, entry := compute())
        return entry

    def file_digest(self, path: Path) -> str:
        """Hash a file's content, reading it only if it changed since the last time."""

        def compute() -> dict[str, Array]:
            with blaming(path), path.open("rb") as file:
                return {"digest": np.array(hashlib.file_digest(file, "sha256").hexdigest())}

        with blaming(path):
            stat = path.stat()
        identity = path.absolute(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if identity not in _file_digests:  # The jobs of a sweep ask again and again.
            _file_digests[identity] = str(self.arrays("digests", identity, compute)["digest"])
        return _file_digests[identity]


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


def _ends_in_checksum(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-22 - 4, os.SEEK_END)
        return file.read(4) == _ZIP_END


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)

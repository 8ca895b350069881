"""A file's bytes, unzipped and of a bounded size."""

import gzip
import zlib
from pathlib import Path

from fer3dnet.core.errors import InputError

MAX_BYTES = 512 * 2**20
_GZIP = b"\x1f\x8b\x08"


def split_name(path: Path) -> tuple[str, str]:
    """Return the stem and the lower-case suffix, looking through a final .gz."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()


def read_start(path: Path, size: int) -> bytes:
    """Return up to `size` bytes from the start of a file, which may be gzipped."""
    with path.open("rb") as file:
        try:
            return (gzip.open(file) if file.peek().startswith(_GZIP) else file).read(size)
        except (EOFError, zlib.error):
            raise InputError("its gzip stream is cut short or damaged") from None


def read_content(path: Path) -> bytes:
    """Return all of a file, which may be gzipped, and may be neither empty nor huge."""
    size = path.stat().st_size
    content = path.read_bytes() if size <= MAX_BYTES else b""
    if content.startswith(_GZIP):
        size = len(content := read_start(path, MAX_BYTES + 1))
    check_size(size)
    if not size:
        raise InputError("the file is empty")
    return content


def check_size(size: int) -> None:
    """Refuse a file that has, or would unpack to, more bytes than the limit."""
    if size > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES // 2**20} MB")

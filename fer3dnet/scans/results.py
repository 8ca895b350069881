"""What commands write of a scan names that scan, so that it is never taken for anything else."""

import io
import json
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from PIL.PngImagePlugin import putchunk

from fer3dnet.core.files import place
from fer3dnet.scans.content import read_start

_NOTE = re.compile(rb"(?:\x89PNG.{29}....tEXtComment\0|<!-- )fer3dnet:(\S+) ", re.DOTALL)
_PNG_HEADER_BYTES, _NOTE_BYTES, _JSON_BYTES = 33, 2**16, 2**22
# Meshes and arrays have no note of their own, but lie beside a file that has.
_NOTED_BY = {".ply": ".json", ".npy": ".png"}
_MESH_START = b"ply\nformat binary_little_endian 1.0\nelement vertex"
_REGISTRATION_KEYS = {"format_version", "scan", "transform", "unseen"}
# Up to 0.4.0 pictures and pages had no note, and are known by their names and first bytes.
_UNNOTED = {
    "render": (r".*\.channels(-\d+)?\.png", rb"\x89PNG.{20}\x08[\0\2].{11}IDAT"),
    "inspect": (
        r".*",
        rb"\x89PNG.{12}\0\0\x04\x20\0\0\x02\xf7.{13}tEXtSoftware\0Matplotlib"  # 1056 x 759.
        rb"|<!doctype html>.* fer3dnet</title>.*<p>Read as <code>data=",
    ),
}


class Origin(NamedTuple):
    """The command that wrote a file, if any did, and the `place` of its scan, if it says."""

    command: str = ""
    scan: Path | None = None


def origin_facts(command: str, scan: Path, result: Path) -> dict[str, str]:
    """Name a result's scan as the user did, so that the two may move together."""
    here, folder = Path.cwd(), result.parent.resolve()
    way_back = os.path.relpath(here, folder) if here.drive == folder.drive else str(here)
    start = "" if scan.is_absolute() else way_back
    return {"command": command, "scan": str(scan), "working_folder": start}


def noted(content: bytes, facts: dict[str, str]) -> bytes:
    """Put `origin_facts` in a comment at the start of a PNG picture or an HTML page."""
    note = f"fer3dnet:{quote(json.dumps(facts))} ".encode()
    if not content.startswith(b"\x89PNG"):
        return b"<!-- %b-->\n%b" % (note, content)
    putchunk(chunk := io.BytesIO(), b"tEXt", b"Comment\0" + note)
    return content[:_PNG_HEADER_BYTES] + chunk.getvalue() + content[_PNG_HEADER_BYTES:]


def origin(file: Path) -> Origin:
    """Say whether `register`, `render` or `inspect` wrote a file, and of which scan."""
    try:
        if file.suffix == ".ply" and read_start(file, len(_MESH_START)) != _MESH_START:
            return Origin()  # Another program has saved it.
        file = file.with_suffix(_NOTED_BY.get(file.suffix, file.suffix))
        start = read_start(file, _JSON_BYTES if file.suffix == ".json" else _NOTE_BYTES)
        if note := _NOTE.match(start):
            facts = dict(json.loads(unquote_to_bytes(note[1])))
        elif file.suffix != ".json":
            return _unnoted(file.name, start)
        elif not (facts := dict(json.loads(start))).keys() >= _REGISTRATION_KEYS:
            return Origin()
        # Up to 0.4.0 `register` did not say where it ran.
        here = file.parent / facts["working_folder"] if "working_folder" in facts else Path()
        return Origin(facts.get("command", "register"), place(here / facts["scan"]))
    except (KeyError, OSError, RuntimeError, TypeError, ValueError):
        return Origin()


def _unnoted(name: str, start: bytes) -> Origin:
    for command, (names, starts) in _UNNOTED.items():
        if re.fullmatch(names, name) and re.match(starts, start, re.DOTALL):
            return Origin(command)
    return Origin()

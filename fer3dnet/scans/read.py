"""Reading any supported file by its name."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.errors import InputError, attempt, blaming
from fer3dnet.core.files import files_under
from fer3dnet.scans.bnd import parse_bnd
from fer3dnet.scans.bnt import parse_bnt
from fer3dnet.scans.colours import are_blank
from fer3dnet.scans.content import MAX_BYTES, read_content, read_start
from fer3dnet.scans.content import split_name as split_name
from fer3dnet.scans.depth import camera_file, is_depth_png, is_scan_npy, parse_npy, parse_png
from fer3dnet.scans.frgc import abs_picture, parse_abs
from fer3dnet.scans.gltf import buffer_files, parse_gltf
from fer3dnet.scans.lm3 import parse_lm3
from fer3dnet.scans.obj import parse_obj
from fer3dnet.scans.off import parse_off
from fer3dnet.scans.pcd import parse_pcd
from fer3dnet.scans.ply import parse_ply
from fer3dnet.scans.results import origin
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.stl import parse_stl
from fer3dnet.scans.tables import is_point_table, parse_points
from fer3dnet.scans.texture import Patch, companion, pictures_named, read_picture, udim_tiles
from fer3dnet.scans.vrml import parse_vrml
from fer3dnet.scans.vtk import parse_vtk
from fer3dnet.scans.vtp import parse_vtp

Parsed = TypeVar("Parsed")

log = logging.getLogger(__name__)


def _scan_formats(path: Path, texture: bool) -> dict[str, Callable[[bytes], Scan]]:
    def library(name: str) -> bytes:
        found = companion(path, name)
        return read_start(found, MAX_BYTES) if found else b""

    # For a mesh that has texture points but names no picture.
    namesakes = pictures_named([path.parent / split_name(path)[0]] if texture else [])
    picture = next(namesakes, Path()).name
    return {
        ".wrl": partial(parse_vrml, texture=texture),
        ".bnt": partial(parse_bnt, texture=texture),
        ".abs": lambda text: parse_abs(text, abs_picture(path) if texture else None),
        ".obj": partial(parse_obj, library=library if texture else None, picture=picture),
        ".ply": partial(parse_ply, texture=texture, picture=picture),
        ".stl": parse_stl,
        ".off": partial(parse_off, texture=texture),
        ".glb": partial(parse_gltf, path=path, texture=texture, picture=picture),
        ".gltf": partial(parse_gltf, path=path, texture=texture, picture=picture),
        ".vtk": parse_vtk,
        ".vtp": parse_vtp,
        ".pcd": partial(parse_pcd, texture=texture),
        ".xyz": partial(parse_points, texture=texture),
        ".asc": partial(parse_points, texture=texture),
        ".pts": partial(parse_points, counted=True, texture=texture),
        ".png": partial(parse_png, path=path, texture=texture),
        ".npy": partial(parse_npy, path=path, texture=texture),
    }


SCAN_SUFFIXES = tuple(_scan_formats(Path(), texture=False))
UNREAD_SUFFIXES = (
    ".3dm", ".3ds", ".3mf", ".abc", ".amf", ".bag", ".blend", ".dae", ".drc", ".e57", ".fbx",
    ".iges", ".igs", ".ksplat", ".las", ".laz", ".ptx", ".splat", ".spz", ".step", ".stp", ".tsb",
    ".usd", ".usda", ".usdc", ".usdz", ".vrml", ".vtu", ".wrz", ".x3d", ".xyzn", ".xyzrgb",
)  # fmt: skip
_CONVERT = "convert scans to PLY, OBJ or glTF"
_RESULTS = {"register": "written by register", "render": "written by render"}
_MOST_NAMED = 10
# Many files with these suffixes are not scans, so a search looks inside them.
_SCAN_TESTS: Mapping[str, Callable[[Path], bool]] = {
    ".png": is_depth_png,
    ".npy": is_scan_npy,
    ".asc": is_point_table,
    ".pts": is_point_table,
}
_DRACO = b"DRACO"
LANDMARK_FORMATS: Mapping[str, Callable[[bytes], Floats]] = {".bnd": parse_bnd, ".lm3": parse_lm3}


def read_scan(
    path: str | os.PathLike[str],
    landmarks: str | os.PathLike[str] | None = None,
    *,
    texture: bool = False,
) -> Scan:
    """Read a scan, keeping its frame, units and vertex order.

    Args:
        path: A mesh, point cloud, range grid or depth image, gzipped or not.
        landmarks: Its .bnd or .lm3 file, if landmarks are wanted.
        texture: Whether to read its colour too: texture pictures, the colours of its points, or
            a depth frame's colour image.

    Raises:
        InputError: A file is missing, damaged or of another format.
    """
    scan = _parse(Path(path), _scan_formats(Path(path), texture))
    scan.path = Path(path)
    if scan.colours is not None and are_blank(scan.colours):
        scan.colours = None
    try:
        scan.texture = _with_pictures(scan.texture, scan.path)
    except InputError as error:  # Batches list their failures by scan.
        raise InputError(f"its texture {error}", scan.path) from None
    if landmarks:
        scan.landmarks = _parse(Path(landmarks), LANDMARK_FORMATS)
    return scan


def with_texture(scan: Scan) -> Scan:
    """Fetch the colour that `read_scan` leaves out by default, if the mesh is still the file's."""
    if scan.has_colour or not scan.path:
        return scan
    stored = attempt(lambda path: read_scan(path, texture=True), scan.path)
    if (
        isinstance(stored, Scan)
        and len(stored.vertices) == len(scan.vertices)
        and np.array_equal(stored.triangles, scan.triangles)
    ):
        return replace(scan, texture=stored.texture, colours=stored.colours)
    return scan


def is_scan(path: Path) -> bool:
    """Say whether a search of a folder takes this file for a scan."""
    suffix = split_name(path)[1]
    try:
        return _SCAN_TESTS[suffix](path) if suffix in _SCAN_TESTS else suffix in SCAN_SUFFIXES
    except (InputError, OSError):
        return False


def source_files(path: Path) -> list[Path]:
    """List the files that a scan's geometry comes from, its own first, as a cache's key needs."""
    suffix = split_name(path)[1]
    with blaming(path):
        if suffix in (".gltf", ".glb"):
            return [path, *buffer_files(read_content(path), path)]
        camera = camera_file(path) if suffix in (".png", ".npy") else None
    return [path, camera] if camera else [path]


def find_scans(paths: Sequence[Path]) -> list[Path]:
    """Replace each folder by the scans at any depth in it. Other paths stay as they are."""
    found: dict[Path, str] = {}
    for path in paths:
        with blaming(path):
            if not (inside := candidates(path) if path.is_dir() else {path: ""}):
                raise InputError(
                    f"it holds no scans ({', '.join(SCAN_SUFFIXES)}; a depth image counts only "
                    "with its camera's intrinsics)"
                )
        found |= {file: why for file, why in inside.items() if found.get(file) != ""}
    if not (scans := sifted(found)[0]):
        raise InputError(f"it holds no scan in a format that is read; {_CONVERT}", paths[0])
    return scans


def candidates(folder: Path) -> dict[Path, str]:
    """Map each file in a folder that looks like a scan to the reason to pass it over, if any."""
    found = {}
    for file in files_under(folder):
        if (suffix := split_name(file)[1]) in UNREAD_SUFFIXES:
            found[file] = f"in the format {suffix}, which is not read"
        elif is_scan(file):
            command = origin(file).command if suffix in (".ply", ".npy") else ""
            found[file] = _RESULTS.get(command, "")
    return found


def sifted(found: Mapping[Path, str]) -> tuple[list[Path], list[str]]:
    """Return the `candidates` to use, and the reason for each of the others, which are logged."""
    # Where there is nothing else, registered meshes are what the user meant.
    usable = "" if "" in found.values() else _RESULTS["register"]
    reasons = [why for why in found.values() if why != usable]
    for reason in dict.fromkeys(reasons):
        files = [str(file) for file, why in found.items() if why == reason]
        named = ", ".join(files[:_MOST_NAMED]) + ", ..." * (len(files) > _MOST_NAMED)
        log.warning("Passed over %d %s: %s", len(files), reason, named)
    return [file for file, why in found.items() if why == usable], reasons


def landmark_files(scans: Sequence[Path]) -> dict[Path, Path]:
    """Map each scan that has one to the landmark file of its name, in any letter case."""

    def name(path: Path) -> tuple[Path, str]:
        return path.parent, split_name(path)[0].lower()

    beside = {
        name(path): path
        for folder in {scan.parent for scan in scans}
        if folder.is_dir()
        for path in sorted(folder.iterdir())
        if split_name(path)[1] in LANDMARK_FORMATS
    }
    return {scan: beside[name(scan)] for scan in scans if name(scan) in beside}


def _with_pictures(patches: Sequence[Patch], path: Path) -> tuple[Patch, ...]:
    """Read each named picture, or else one named after the scan. Without either, drop the patch."""
    patches = [tile for patch in patches for tile in udim_tiles(patch, path)]

    @cache
    def picture(name: str) -> Array | None:
        renamed = [split_name(path)[0] + Path(name).suffix] if len(patches) == 1 else []
        found = filter(None, (companion(path, each) for each in (name, *renamed)))
        usable = (each for each in found if each != path and not origin(each).command)
        return next(map(read_picture, usable), None)

    pictures = [picture(p.picture) if isinstance(p.picture, str) else p.picture for p in patches]
    pairs = zip(patches, pictures, strict=True)
    return tuple(replace(patch, picture=it) for patch, it in pairs if it is not None)


def _parse(path: Path, formats: Mapping[str, Callable[[bytes], Parsed]]) -> Parsed:
    with blaming(path):
        if read_start(path, len(_DRACO)) == _DRACO:
            raise InputError("it has Draco compression; decode it to PLY or OBJ")
        if (suffix := split_name(path)[1]) in UNREAD_SUFFIXES:
            raise InputError(f"the format {suffix} is not read; {_CONVERT}")
        if suffix not in formats:
            raise InputError(f"its name does not end in one of {', '.join(formats)}")
        with np.errstate(all="ignore"):  # The scan itself leaves out what is not finite.
            return formats[suffix](read_content(path))

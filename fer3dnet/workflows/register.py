"""`fer3dnet register`."""

import os
from collections import defaultdict
from pathlib import Path

from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.align.registered import registered_face
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.files import write_bytes, write_json
from fer3dnet.headmodel.template import build_template
from fer3dnet.scans.ply import format_ply
from fer3dnet.scans.read import find_scans, landmark_files, read_scan
from fer3dnet.workflows.batch import distinct_names, write_each
from fer3dnet.workflows.run_folder import read_json

FORMAT_VERSION = 3


def register(paths: list[Path], out: Path, vertices: int, weights: Path | None) -> None:
    """Write the template on each scan, then raise an InputError if any was refused."""
    template, network = build_template(vertices), load_landmark_net(weights)
    named = set(paths)
    # What an earlier run wrote inside a folder of scans is no scan.
    files = [file for file in find_scans(paths) if file in named or not _is_result(file)]
    meshes, landmarks = _mesh_paths(files, out), landmark_files(files)

    def write(file: Path) -> None:
        face = registered_face(read_scan(file, landmarks.get(file)), template, network)
        facts = {
            "format_version": FORMAT_VERSION,
            "scan": str(file),
            "quality": round(face.quality, 3),
            "residual_mm": round(face.residual_mm, 3),
            "transform": face.transform.tolist(),
            "landmarks": face.landmarks.tolist(),
            "unseen": (~face.seen).nonzero()[0].tolist(),
        }
        write_json(meshes[file].with_suffix(".json"), facts)
        write_bytes(meshes[file], format_ply(face.vertices, face.triangles))

    write_each(write, files, "meshes", out)


def _mesh_paths(files: list[Path], out: Path) -> dict[Path, Path]:
    """Name each mesh after its scan, in the scans' own tree of folders, replacing only results."""
    folders = defaultdict(list)
    for file in files:
        folders[Path(os.path.abspath(file.parent))].append(file)  # noqa: PTH100  # Keeps links.
    root = os.path.commonpath(folders) if folders else ""
    meshes = {
        file: out / folder.relative_to(root) / f"{stem}{mark}.ply"
        for folder, inside in folders.items()
        for file, (stem, mark) in distinct_names(inside).items()
    }
    for mesh in meshes.values():
        for path in (mesh, mesh.with_suffix(".json")):
            if path.exists() and not _is_result(mesh):
                raise InputError("it would be replaced; choose another folder for -o", path)
    return meshes


def _is_result(mesh: Path) -> bool:
    facts = attempt(read_json, mesh.with_suffix(".json"))
    is_ours = isinstance(facts, dict) and {"format_version", "transform", "unseen"} <= facts.keys()
    return is_ours and mesh.suffix == ".ply"

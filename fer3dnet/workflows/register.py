"""`fer3dnet register`."""

import os
from pathlib import Path

from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.align.registered import registered_face
from fer3dnet.core.files import json_bytes
from fer3dnet.headmodel.template import build_template
from fer3dnet.scans.ply import format_ply
from fer3dnet.scans.read import find_scans, landmark_files, read_scan, split_name
from fer3dnet.workflows.batch import write_each

FORMAT_VERSION = 3


def register(paths: list[Path], out: Path, vertices: int, weights: Path | None) -> None:
    """Write the template on each scan, then raise an InputError if any was refused."""
    template, network = build_template(vertices), load_landmark_net(weights)
    files = find_scans(paths)
    landmarks = landmark_files(files)

    def make(file: Path, origin: dict[str, str]) -> list[bytes]:
        face = registered_face(read_scan(file, landmarks.get(file)), template, network)
        facts = {
            "format_version": FORMAT_VERSION,
            **origin,
            "quality": round(face.quality, 3),
            "residual_mm": round(face.residual_mm, 3),
            "transform": face.transform.tolist(),
            "landmarks": face.landmarks.tolist(),
            "unseen": (~face.seen).nonzero()[0].tolist(),
        }
        return [json_bytes(facts), format_ply(face.vertices, face.triangles)]

    write_each("register", make, _in_tree(files, out), [".json", ".ply"], out)


def _in_tree(files: list[Path], out: Path) -> dict[Path, Path]:
    """Name each JSON file after its scan, in the scans' own tree of folders."""
    # Unlike resolving, this keeps links.
    folders = {file: Path(os.path.abspath(file.parent)) for file in files}  # noqa: PTH100
    root = os.path.commonpath(list(folders.values()))
    return {
        file: out / folder.relative_to(root) / f"{split_name(file)[0]}.json"
        for file, folder in folders.items()
    }

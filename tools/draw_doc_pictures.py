"""Draw the pictures in docs/images from the demo's simulated people.

python tools/draw_doc_pictures.py
"""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from fer3dnet import FaceDataModule, Scan, register_scan
from fer3dnet.align.register import register
from fer3dnet.core.arrays import Floats
from fer3dnet.core.mesh import transformed
from fer3dnet.datasets import Demo
from fer3dnet.encoders import TemplateMaps, Vertices
from fer3dnet.raster.portrait import PORTRAIT, portrait
from fer3dnet.reports.pictures import faces_picture, picture_grid, png, show

FOLDER = Path(__file__).parents[1] / "docs" / "images"
PEOPLE, SHOWN, SUBJECT, EMOTION = 20, 6, "studio001", "happiness"
COARSE_VERTICES = 1500  # Few enough for single triangles to be seen.


def main() -> None:
    """Write each picture."""
    records = [r for r in Demo(simulated_subjects=PEOPLE).records() if r.subject == SUBJECT]
    scans = {record.label: record.read() for record in records}
    faces = {label: register(scan) for label, scan in scans.items()}
    encoder = TemplateMaps(size=96)
    save("emotions", faces_picture([[(name, portrait(*f.mesh())) for name, f in faces.items()]]))
    save("registration", registration(scans[EMOTION]))
    save("maps", faces_picture([[*encoder.preview(encoder.encode(faces[EMOTION])).items()]]))
    save("mixing", faces_picture(scanned_and_mixed()))


def registration(scan: Scan) -> bytes:
    """Show a scan's points, the landmarks that are found on it, and the template that is fitted."""
    face = register_scan(scan, COARSE_VERTICES)
    grey = portrait(transformed(scan.vertices, face.transform), scan.triangles)
    figure, ((points, marks, mesh),) = picture_grid(1, 3, 2.3)
    points.scatter(*scan.vertices[:, :2].T, s=0.8, c=scan.vertices[:, 2], cmap="Greys", lw=0)
    points.set_aspect("equal", "datalim")
    points.set_title("the scan's points", fontsize=8)
    show(marks, grey, "upright, with 68 landmarks")
    marks.scatter(*pixels(transformed(face.landmarks, face.transform)), s=6, c="#d9261c", lw=0)
    show(mesh, grey, "the template")
    vertices = pixels(transformed(face.vertices, face.transform))
    mesh.triplot(*vertices, face.triangles, lw=0.3, color="#2563be")
    return png(figure)


def pixels(points: Floats) -> Floats:
    """Return the (2, n) column and row in a portrait of (n, 3) points in mm."""
    return (points[:, :2] * [1, -1] / PORTRAIT.field_mm + 0.5).T * PORTRAIT.size - 0.5


def scanned_and_mixed() -> Sequence[Sequence[tuple[str, Floats]]]:
    """Return a row of training faces of one emotion, and a row of new ones."""
    encoder = Vertices(vertices=8000)
    data = FaceDataModule(Demo(simulated_subjects=PEOPLE), encoder=encoder, transforms=[])
    faces, label = data.train_dataset, data.classes.index(EMOTION)
    rows = {
        "scanned": faces.real.values[faces.real.labels == label][:SHOWN],
        "mixed": faces.mixed(label + len(data.classes) * np.arange(SHOWN))["input"],
    }
    return [
        [(title, portrait(*encoder.mesh(face))) for face in values.numpy()]
        for title, values in rows.items()
    ]


def save(name: str, picture: bytes) -> None:
    """Write a picture with few colours, which keeps its file small."""
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    image.quantize(64).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()

"""The faces that a report shows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.datasets.cases import EncodedCases
from fer3dnet.evaluation.results import Result
from fer3dnet.inference.recogniser import Recogniser
from fer3dnet.raster.portrait import painted, portrait
from fer3dnet.reports.pictures import faces_picture, mistake_picture
from fer3dnet.training.store import FaceStore

if TYPE_CHECKING:
    from fer3dnet.training.data import FaceDataModule

# As many as fit on a screen.
CLASSES, SOURCES, MISTAKES = 8, 3, 6


def training_picture(data: "FaceDataModule") -> bytes:
    """Show a new face of each class, scans that it was mixed from, and the network's input."""
    faces, encoder = data.train_dataset, data.encoder
    indices = np.arange(min(CLASSES, len(data.classes)))
    mixed, inputs = faces.mixed(indices), faces.batch(indices, standardised=False)["input"].numpy()
    rows = []
    for at in indices:
        sources = dict.fromkeys(mixed["sources"][at].tolist() if "sources" in mixed else ())
        records = [data.trained_on[number] for number in sources][:SOURCES]
        row = [(str(r.subject), portrait(*data.store.training_surface(r).mesh())) for r in records]
        row += [("", np.ones((1, 1)))] * (SOURCES - len(row))
        mesh = encoder.mesh(mixed["input"][at].numpy())
        row.append((f"new: {data.classes[at]}", portrait(*mesh) if mesh else np.ones((1, 1))))
        rows.append([*row, *encoder.preview(inputs[at, : encoder.shape[0]]).items()])
    return faces_picture(rows)


def worst_mistakes(
    recogniser: Recogniser,
    results: Mapping[str, Result],
    cases: Mapping[str, EncodedCases],
    store: FaceStore,
) -> dict[str, list[dict[str, Any]]]:
    """Describe the wrong answers that were given with the most confidence, by part."""
    encoder = recogniser.encoder

    def picture(part: str, number: int) -> bytes:
        inputs, record = cases[part].inputs(np.array([number])), cases[part].records[number]
        face = None if cases[part].shares_subjects else portrait(*store.surface(record).mesh())
        greys = encoder.preview(own := inputs[0, : encoder.shape[0]])
        # The upward slope looks the most like a face.
        grey: Floats = greys.get("elevation", greys.get("normal y", next(iter(greys.values()))))
        heat = encoder.heat_map(saliency := recogniser.saliency(inputs)[0] * inputs[0].any(0))
        mesh = encoder.mesh(own) if heat is None else None
        if mesh and saliency.shape == (len(mesh[0]),):  # A value for each vertex.
            grey, heat = portrait(*mesh), painted(*mesh, saliency)
        return mistake_picture(face, grey, heat)

    def of_part(part: str) -> list[dict[str, Any]]:
        said, truths = results[part].probabilities, cases[part].labels
        wrong = np.flatnonzero(said.argmax(1) != truths)
        return [
            {
                "name": cases[part].records[number].path.name,
                "truth": recogniser.classes[truths[number]],
                "said": recogniser.classes[said[number].argmax()],
                "confidence": said[number].max(),
                "picture": picture(part, number),
            }
            for number in wrong[np.argsort(-said[wrong].max(1), kind="stable")[:MISTAKES]]
        ]

    return {part: of_part(part) for part in ("test", "cross") if part in results}

"""`fer3dnet predict`."""

import logging
from collections import Counter
from pathlib import Path

from fer3dnet.core.errors import InputError, raise_any
from fer3dnet.core.files import check_output, csv_text, write_csv
from fer3dnet.inference.loading import load_model
from fer3dnet.scans.read import find_scans

log = logging.getLogger(__name__)


def predict(checkpoint: Path, paths: list[Path], out: Path | None) -> None:
    """Write a row for every scan, then raise an InputError if any was refused."""
    check_output(out, ".csv")
    files, recogniser = find_scans(paths), load_model(checkpoint)
    predictions = recogniser.predict(files)
    rows: list[list[object]] = [["file", "emotion", *recogniser.classes, "error", "quality"]]
    for file, prediction in zip(files, predictions, strict=True):
        chances = [round(chance, 6) for chance in prediction.probabilities.values()]
        blanks = [None] * (len(recogniser.classes) - len(chances))
        quality = prediction.quality and round(prediction.quality, 3)
        rows.append([str(file), prediction.emotion, *chances, *blanks, prediction.error, quality])
    if out:
        write_csv(out, rows)
        counts = Counter(prediction.emotion or "refused" for prediction in predictions)
        log.info("Wrote %s: %s", out, ", ".join(f"{n} {name}" for name, n in counts.most_common()))
    else:
        print(csv_text(rows), end="")
    refused = [InputError(p.error, f) for f, p in zip(files, predictions, strict=True) if p.error]
    raise_any(refused, len(files))

"""`fer3dnet predict`."""

import logging
from collections import Counter
from pathlib import Path

from fer3dnet.core.errors import InputError, raise_any
from fer3dnet.core.files import check_output, csv_text, write_csv
from fer3dnet.inference.loading import BUILTIN, load_model
from fer3dnet.scans.read import find_scans, is_scan

log = logging.getLogger(__name__)


def predict(paths: list[Path], out: Path | None, neutral: Path | None, trust: list[str]) -> None:
    """Write a row for every scan, then raise an InputError if any was refused.

    The first of the `paths` may be a checkpoint. Without one, the built-in recogniser answers.
    """
    check_output(out, ".csv")
    checkpoint, *scans = paths if _is_checkpoint(paths) else [Path(BUILTIN), *paths]
    if not scans:
        raise InputError("give the scans to recognise after the checkpoint", checkpoint)
    files, recogniser = find_scans(scans), load_model(checkpoint, trust=trust)
    if recogniser.provenance["simulated"]:
        log.info("This recogniser has learnt only from simulated faces.")
    predictions = recogniser.predict(files, neutral)
    header = ["file", "emotion", *recogniser.classes, "error", "quality"]
    rows: list[list[object]] = [[*header, *["reference"] * bool(neutral)]]
    for file, said in zip(files, predictions, strict=True):
        probabilities = [round(each, 6) for each in said.probabilities.values()]
        blanks = [None] * (len(recogniser.classes) - len(probabilities))
        quality = said.quality and round(said.quality, 3)
        reference = [str(neutral) if said.referenced else None] * bool(neutral)
        rows.append(
            [str(file), said.emotion, *probabilities, *blanks, said.error, quality, *reference]
        )
    if out:
        write_csv(out, rows)
        counts = Counter(prediction.emotion or "refused" for prediction in predictions)
        log.info("Wrote %s: %s", out, ", ".join(f"{n} {name}" for name, n in counts.most_common()))
    else:
        print(csv_text(rows), end="")
    refused = [InputError(p.error, f) for f, p in zip(files, predictions, strict=True) if p.error]
    raise_any(refused, len(files))


def _is_checkpoint(paths: list[Path]) -> bool:
    """Take a doubtful first path for one, as an error is better than another network's answer."""
    first = paths[0]
    if first.is_dir():
        return any(any(first.glob(pattern)) for pattern in ("*.ckpt", "run.json"))
    return (
        str(first) == BUILTIN or first.suffix == ".ckpt" or (len(paths) > 1 and not is_scan(first))
    )

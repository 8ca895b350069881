"""`fer3dnet predict`."""

import logging
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from fer3dnet.core.errors import InputError, raise_any
from fer3dnet.core.files import (
    check_output,
    csv_text,
    files_under,
    starts_with,
    text_bytes,
    write_csv,
)
from fer3dnet.inference.loading import BUILTIN, checkpoints_below, load_model
from fer3dnet.scans.read import SCAN_SUFFIXES, UNREAD_SUFFIXES, find_scans, is_scan, split_name

# With a column of subjects added, the table has become someone's manifest.
_OWN_HEADER = rb"file,emotion,((?!(?i:subject),)[^,\r\n]+,){2,}error(,quality)?(,reference)?[\r\n]"

log = logging.getLogger(__name__)


def predict(paths: list[Path], out: Path | None, neutral: Path | None, trust: list[str]) -> None:
    """Write a row for every scan, then raise an InputError if any was refused.

    The first of the `paths` may be a checkpoint. Without one, the built-in recogniser answers.
    """
    check_output(out, partial(starts_with, _OWN_HEADER), ".csv")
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
    else:  # As text, Windows would double its line ends and change its encoding.
        sys.stdout.buffer.write(text_bytes(csv_text(rows)))
        sys.stdout.flush()
    refused = [InputError(p.error, f) for f, p in zip(files, predictions, strict=True) if p.error]
    raise_any(refused, len(files))


def _is_checkpoint(paths: list[Path]) -> bool:
    """Take a doubtful first path for one, as an error is better than another network's answer."""
    first = paths[0]
    if first.is_dir():
        is_sweep = checkpoints_below(first) and not any(map(is_scan, files_under(first)))
        return bool(is_sweep) or any(any(first.glob(name)) for name in ("*.ckpt", "run.json"))
    is_doubtful = len(paths) > 1 and split_name(first)[1] not in SCAN_SUFFIXES + UNREAD_SUFFIXES
    return str(first) == BUILTIN or first.suffix == ".ckpt" or is_doubtful

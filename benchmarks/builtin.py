"""Score networks on a head model that they have not met. docs/model_card.md has the commands.

Every scan is given alone, as `fer3dnet predict` gives it, and one that is refused counts as wrong.
"""

import argparse
import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from fer3dnet import load_model
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import NEUTRAL
from fer3dnet.core.files import write_text
from fer3dnet.datasets import Bosphorus, Record
from fer3dnet.evaluation.metrics import calibration_error
from fer3dnet.scans.scan import Scan
from fer3dnet.simulate.sensor import Sensor

# The emotion that each kind of GNM's expressions looks like (model-labelled).
GNM_KINDS = {
    NEUTRAL: NEUTRAL, "happy": "happiness", "smile_wide": "happiness", "surprise": "surprise",
    "snarl": "disgust", "corners_down": "sadness",
}  # fmt: skip
# Of each kind's 200 samples. Settings were chosen on the others.
REPORTED_SAMPLES = range(100, 200)
_CLEAN = Sensor((0, 0, 0), 1.2, 0, 0.15, 0, "seen", 0, np.inf, np.inf)
_RESAMPLES = 2000


def gnm_records() -> Iterator[tuple[str, Record]]:
    """Yield scans of GNM's own expressions, each on a new person, with their kinds."""
    for kind, emotion in GNM_KINDS.items():
        for sample in REPORTED_SAMPLES:
            name, make = f"{kind}_{sample}", partial(_gnm_scan, kind, sample)
            yield kind, Record(Path(name), name, emotion, make=make)


def field_records(root: Path) -> Iterator[tuple[str, Record]]:
    """Yield the frontal scans of the benchmark's `field` set, with their classes."""
    return ((record.label, record) for record in Bosphorus(root).index(Cache()).records)


def _gnm_scan(kind: str, sample: int) -> Scan:
    gnm, rng = _gnm(), np.random.default_rng([list(GNM_KINDS).index(kind), sample])
    people = gnm["identity_samples"].astype(np.float32)
    # These weights keep the variance of the three people.
    head = gnm["neutral"] + np.tensordot(rng.normal(0, len(people) ** -0.5, len(people)), people, 1)
    if kind != NEUTRAL:
        weights = gnm["samples"][gnm["sample_names"].tolist().index(kind), sample]
        head += np.tensordot(weights.astype(np.float32), gnm["shapes"], 1)
    sensor = replace(_CLEAN, degrees=tuple(rng.normal(0, 4, 3)))
    return Scan(*sensor.capture((head.astype(np.float32), gnm["triangles"]), None, rng))


@cache
def _gnm() -> dict[str, Array]:
    with np.load(Path(__file__).parent / "heads" / "gnm.npz") as arrays:
        shapes = arrays["expression_int8"] * arrays["expression_scale"][:, None]
        return {**arrays, "shapes": shapes}


def verdicts(checkpoint: str, scans: Iterator[tuple[str, Record]]) -> list[dict[str, str]]:
    """Return a row for each scan."""
    model, rows = load_model(checkpoint, "cpu"), []
    while some := list(islice(scans, 32)):  # Few enough to hold in memory.
        answers = model.predict([record.read() for _, record in some])
        rows += [
            {
                "scan": record.path.stem,
                "subject": str(record.subject),
                "group": group,
                "truth": record.label,
                "said": answer.emotion or "",
                "confidence": f"{max(answer.probabilities.values(), default=0):.3f}",
            }
            for (group, record), answer in zip(some, answers, strict=True)
        ]
    return rows


def summary(rows: Sequence[dict[str, str]]) -> str:
    """Give each group's recall, their mean with a bootstrap over people, and the calibration."""
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    right = column["said"] == column["truth"]
    groups, group_of = np.unique(column["group"], return_inverse=True)
    people, person_of = np.unique(column["subject"], return_inverse=True)

    def recalls(weights: Floats) -> Floats:
        return 100 * np.bincount(group_of, weights * right) / np.bincount(group_of, weights)

    shares = np.full(len(people), 1 / len(people))
    draws = np.random.default_rng(0).multinomial(len(people), shares, _RESAMPLES)
    low, high = np.percentile([recalls(draw[person_of]).mean() for draw in draws], [2.5, 97.5])
    each, error = (
        recalls(np.ones(len(rows))),
        calibration_error(column["confidence"].astype(float), right),
    )
    return "\n".join(
        [
            *(f"{group}: {recall:.1f}%" for group, recall in zip(groups, each, strict=True)),
            f"mean: {each.mean():.1f}% ({low:.1f} to {high:.1f}), of {len(rows)} simulated scans",
            f"calibration error: {error:.3f}",
        ]
    )


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.builtin", description=__doc__)
    parser.add_argument("checkpoint", help="a run that left out the model of the scans")
    parser.add_argument("scans", help="gnm, or the folder of the benchmark's field set")
    parser.add_argument("--csv", type=Path, help="where to write each scan's verdict")
    options = parser.parse_args()
    scans = gnm_records() if options.scans == "gnm" else field_records(Path(options.scans))
    rows = verdicts(options.checkpoint, scans)
    print(summary(rows))
    if options.csv:
        writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(options.csv, text.getvalue())


if __name__ == "__main__":
    main()

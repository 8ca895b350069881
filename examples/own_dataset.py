"""Train on a study with its own file names and its own labels, then use the checkpoint.

Run it with `python examples/own_dataset.py`. It first writes a pretend study, so it needs no data.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytorch_lightning as pl

import fer3dnet
from fer3dnet.datasets import Dataset, Demo, Record
from fer3dnet.models import Compact


class Study(Dataset):
    """A folder of point clouds named PERSON-LABEL.npy."""

    def records(self) -> Iterator[Record]:
        """Say who each scan shows, and what. fer3dnet reads, registers and splits them."""
        for path in sorted(self.root.glob("*.npy")):
            person, label = path.stem.split("-")
            yield Record(path, subject=person, label=label)


def write_pretend_study(folder: Path, people: int) -> None:
    """Save three scans of each of the demo's simulated people."""
    labels = {"neutral": "neutral", "happiness": "smile", "disgust": "wince"}
    folder.mkdir(parents=True, exist_ok=True)
    for record in Demo(simulated_subjects=people).records():
        if record.label in labels:
            np.save(folder / f"{record.subject}-{labels[record.label]}.npy", record.read().vertices)


def main(people: int = 30, steps: int = 300, out: Path = Path("runs/own_dataset")) -> None:
    """Train, test, save, and recognise one scan of a test subject."""
    write_pretend_study(out / "scans", people)
    data = fer3dnet.FaceDataModule(Study(out / "scans", simulated=True))
    print("Classes:", *data.classes)

    pl.seed_everything(0)
    task = fer3dnet.ExpressionTask(Compact(data.input_shape, len(data.classes)))
    trainer = pl.Trainer(max_steps=steps, logger=False, enable_checkpointing=False)
    trainer.fit(task, data)
    trainer.test(task, data)
    trainer.save_checkpoint(out / "study.ckpt")

    scan = out / "scans" / f"{data.split.test[0]}-smile.npy"
    (verdict,) = fer3dnet.load_model(out / "study.ckpt").predict(scan)
    print(f"{scan.name} shows: {verdict.emotion}")


if __name__ == "__main__":
    main()

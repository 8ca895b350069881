"""Simulated people, for trying fer3dnet without data."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from fer3dnet.core.cache import digest
from fer3dnet.core.emotions import EMOTIONS, NEUTRAL
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.parts import part
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.records import Record
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.scans.scan import Scan
from fer3dnet.simulate.acting import Actor, draw_manner
from fer3dnet.simulate.scanner import FIELD, STUDIO

_SCANNERS = {"studio": STUDIO, "field": FIELD}


@part
class Demo(Dataset):
    """Heads of the embedded model, scanned in memory.

    Attributes:
        simulated_subjects: How many people.
        scanner: A clean `studio` scanner, or a rough `field` one. Each has people of its own.
    """

    simulated_subjects: int = Field(default=180, ge=1, le=1000)
    scanner: Literal["studio", "field"] = "studio"
    levels: tuple[int, ...] | None = (4,)
    simulated: bool = True

    def records(self) -> Entries:
        """List each person's neutral face, and six emotions at each level."""
        code = code_fingerprint(__name__)
        for person in range(self.simulated_subjects):
            subject = f"{self.scanner}{person:03d}"
            for emotion in EMOTIONS:
                for level in (0,) if emotion == NEUTRAL else self.levels or (1, 2, 3, 4):
                    facts = self.scanner, person, emotion, level
                    yield Record(
                        Path("/demo", subject, f"{subject}_{emotion}_{level}"),
                        subject,
                        emotion,
                        level,
                        make=partial(_scan, *facts),
                        content=digest(code, *facts),
                    )


def _scan(scanner: str, person: int, emotion: str, level: int) -> Scan:
    stream, model = list(_SCANNERS).index(scanner), load_head_model()
    manner = draw_manner(np.random.default_rng([stream]))
    actor = Actor(model, np.random.default_rng([stream, person + 1]), manner)
    actor.rng = rng = np.random.default_rng([stream, person + 1, EMOTIONS.index(emotion), level])
    return Scan(_SCANNERS[scanner].scan(model, actor.face(emotion, 0.14 + 0.22 * level), rng)[0])

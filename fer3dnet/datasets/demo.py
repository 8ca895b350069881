"""Simulated people, for trying fer3dnet without data."""

from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import Field

from fer3dnet.core.cache import digest
from fer3dnet.core.emotions import EMOTIONS, NEUTRAL
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.parts import part
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.population import SEEDS
from fer3dnet.datasets.records import Record
from fer3dnet.scans.scan import Scan
from fer3dnet.simulate.people import person
from fer3dnet.simulate.scanner import FIELD, STUDIO
from fer3dnet.simulate.sources import EMBEDDED_SOURCES

_SCANNERS = {"studio": STUDIO, "field": FIELD}


@part
class Demo(Dataset):
    """People mixed from the two embedded head models, scanned in memory.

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
        for number in range(self.simulated_subjects):
            subject = f"{self.scanner}{number:03d}"
            for emotion in EMOTIONS:
                for level in (0,) if emotion == NEUTRAL else self.levels or (1, 2, 3, 4):
                    facts = self.scanner, number, emotion, level
                    yield Record(
                        Path("/demo", subject, f"{subject}_{emotion}_{level}"),
                        subject,
                        emotion,
                        level,
                        make=partial(_scan, *facts),
                        content=digest(code, *facts),
                    )


def _scan(scanner: str, number: int, emotion: str, level: int) -> Scan:
    # No population has these seeds, so the built-in recogniser has met none of these people.
    sitter = person(EMBEDDED_SOURCES, SEEDS + list(_SCANNERS).index(scanner), number)
    rng = sitter.take(emotion, level)
    head = sitter.face(emotion, 0.2 + 0.25 * level, rng)
    return Scan(_SCANNERS[scanner].scan(sitter.own, head, rng)[0])

"""The simulated people from whom the built-in recogniser learns."""

from functools import partial
from itertools import combinations
from pathlib import Path

from pydantic import Field

from fer3dnet.core.cache import digest
from fer3dnet.core.emotions import EMOTIONS, NEUTRAL
from fer3dnet.core.errors import InputError
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.parts import part
from fer3dnet.datasets.dataset import Dataset, Entries
from fer3dnet.datasets.records import Record
from fer3dnet.scans.scan import Scan
from fer3dnet.simulate.people import person
from fer3dnet.simulate.sources import EMBEDDED_SOURCES, load_source

SEEDS = 2**31


@part
class Population(Dataset):
    """People who each take after two head models, scanned in memory by all kinds of sensor.

    Each pair of sources has people of its own. So leaving a source out leaves the people of the
    other pairs as they were, with nothing of it in them, and their scans stay in the cache.

    Attributes:
        sources: `makehuman`, `gnm`, and files in the format of docs/simulation.md.
        simulated_subjects: How many people each pair has. A single source pairs with itself.
        population_seed: Another gives other people.
    """

    sources: tuple[str, ...] = Field(default=EMBEDDED_SOURCES, min_length=1)
    simulated_subjects: int = Field(default=500, ge=1, le=10_000)
    population_seed: int = Field(default=0, ge=0, lt=SEEDS)
    simulated: bool = True

    def records(self) -> Entries:
        """List each person's six emotions, and two neutral scans, so that each has a reference."""
        contents = {name: _content(name) for name in map(_located, self.sources)}
        if len(set(contents.values())) < len(self.sources):
            raise InputError("sources names one head model twice")
        code, seed = code_fingerprint(__name__), self.population_seed
        names = sorted(contents, key=contents.__getitem__)
        for first, second in combinations(names * (2 if len(names) == 1 else 1), 2):
            family = digest(contents[first], contents[second], seed)[:8]
            for number in range(self.simulated_subjects):
                subject = f"{family}-{number:04d}"
                for emotion, take in [(NEUTRAL, 1), *((emotion, 0) for emotion in EMOTIONS)]:
                    yield Record(
                        Path("/population", subject, f"{subject}_{emotion}_{take}"),
                        subject,
                        emotion,
                        make=partial(_scan, (first, second), seed, number, emotion, take),
                        content=digest(code, subject, emotion, take),
                    )


def _located(name: str) -> str:
    return name if name in EMBEDDED_SOURCES else str(Path(name).expanduser().absolute())


def _content(name: str) -> str:
    """Tell a source by what it holds, not where it lies. A bad one is refused here, once."""
    load_source(name)
    return name if name in EMBEDDED_SOURCES else digest(Path(name).read_bytes())


def _scan(sources: tuple[str, str], seed: int, number: int, emotion: str, take: int) -> Scan:
    return person(sources, seed, number).scan(emotion, take)

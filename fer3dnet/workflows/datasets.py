"""From a command's settings to its datasets."""

from typing import Any

from fer3dnet.core.cache import Cache
from fer3dnet.core.parts import build
from fer3dnet.datasets.dataset import Dataset
from fer3dnet.datasets.sets import Sets
from fer3dnet.workflows.settings import CommonSettings


def datasets(settings: CommonSettings) -> dict[str, Any]:
    """Build `data`, `cross` and the `pool`."""
    return {
        "data": settings.data and build(settings.data, "data", Dataset),
        "cross": settings.cross and build(settings.cross, "cross", Dataset),
        "pool": {
            name: build(each, f"pool.{name}", Dataset) for name, each in settings.pool.items()
        },
    }


def indexed_sets(settings: CommonSettings) -> Sets:
    """List the scans of a command's datasets."""
    return Sets(**datasets(settings), cache=Cache(settings.cache_dir))

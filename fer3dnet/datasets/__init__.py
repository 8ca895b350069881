"""Labelled sets of scans, and keeping their people apart."""

from fer3dnet.datasets.bosphorus import Bosphorus
from fer3dnet.datasets.bu3dfe import BU3DFE
from fer3dnet.datasets.bu4dfe import BU4DFE
from fer3dnet.datasets.dataset import Dataset
from fer3dnet.datasets.demo import Demo
from fer3dnet.datasets.folder import Folder
from fer3dnet.datasets.manifest import Manifest
from fer3dnet.datasets.population import Population
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.splits import SplitSettings

__all__ = [
    "BU3DFE",
    "BU4DFE",
    "Bosphorus",
    "Dataset",
    "Demo",
    "Folder",
    "Manifest",
    "Population",
    "Record",
    "SplitSettings",
]

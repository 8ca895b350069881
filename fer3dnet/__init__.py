"""Train 3D facial expression recognisers on synthetic faces."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fer3dnet.align.registered import RegisteredFace, find_landmarks, register_scan
    from fer3dnet.core.errors import InputError
    from fer3dnet.inference.loading import load_model
    from fer3dnet.raster.renderer import Renderer
    from fer3dnet.scans.read import read_scan
    from fer3dnet.scans.scan import Scan
    from fer3dnet.synthesis.bending import bending_energies
    from fer3dnet.training.data import FaceDataModule
    from fer3dnet.training.faces import SyntheticFaces
    from fer3dnet.training.task import ExpressionTask

__all__ = [
    "ExpressionTask",
    "FaceDataModule",
    "InputError",
    "RegisteredFace",
    "Renderer",
    "Scan",
    "SyntheticFaces",
    "bending_energies",
    "find_landmarks",
    "load_model",
    "read_scan",
    "register_scan",
]

# Imported on first use, so that `import fer3dnet` does not wait for torch or numba.
_MODULES = {
    "ExpressionTask": "training.task",
    "FaceDataModule": "training.data",
    "InputError": "core.errors",
    "RegisteredFace": "align.registered",
    "Renderer": "raster.renderer",
    "Scan": "scans.scan",
    "SyntheticFaces": "training.faces",
    "bending_energies": "synthesis.bending",
    "find_landmarks": "align.registered",
    "load_model": "inference.loading",
    "read_scan": "scans.read",
    "register_scan": "align.registered",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

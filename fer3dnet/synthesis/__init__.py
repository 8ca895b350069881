"""Mixers: fitted to the training subjects' faces, they give new faces of the asked classes."""

from fer3dnet.synthesis.mixer import Mixer
from fer3dnet.synthesis.real import RealFaces
from fer3dnet.synthesis.trio_means import TrioMeans
from fer3dnet.synthesis.wide import WideMixing

__all__ = ["Mixer", "RealFaces", "TrioMeans", "WideMixing"]

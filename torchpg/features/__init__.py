"""From a Gymnasium observation to a vector, and fixed feature maps of that vector."""

from torchpg.features.base import Features, SparseMap
from torchpg.features.bases import RBF, Fourier, Polynomial
from torchpg.features.tiles import Tiles

__all__ = ["RBF", "Features", "Fourier", "Polynomial", "SparseMap", "Tiles"]

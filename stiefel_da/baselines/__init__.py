"""The methods that the paper compares itself with, each written from its own paper."""

from stiefel_da.baselines._gfk import GFK
from stiefel_da.baselines._grassmann import GrassmannProjection
from stiefel_da.baselines._kmm import KMM
from stiefel_da.baselines._transfer_components import JDA, TCA

__all__ = ["GFK", "JDA", "KMM", "TCA", "GrassmannProjection"]

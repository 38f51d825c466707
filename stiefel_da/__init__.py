"""Interpretable domain adaptation on the Stiefel manifold."""

import lazy_loader

from pymanopt_stochastic import __version__ as __version__

# A name is imported on first use, so that `stiefel-da --help` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

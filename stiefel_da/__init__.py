"""Interpretable domain adaptation on the Stiefel manifold."""

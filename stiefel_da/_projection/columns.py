"""Fit on the columns that some row uses. The cost cannot see the others, which stay zero."""

import numpy as np
from scipy import sparse

from stiefel_da._core.domains import Matrix


class UsedColumns:
    """The columns of the documents, and of any starting basis, that are not all zero.

    They are at least `size`, the subspace's dimension. Where they are most columns, a narrower
    copy of the documents would cost more than it saves, and all are kept.
    """

    def __init__(self, documents: Matrix, size: int, start: np.ndarray | None = None) -> None:
        used = np.zeros(documents.shape[1], bool)
        if start is not None:
            used |= start.any(axis=1)
        used[documents.indices if sparse.issparse(documents) else documents.any(axis=0)] = True
        used[:size] |= used.sum() < size
        self._used = None if used.mean() > 0.5 else used

    def narrow(self, matrix: Matrix) -> Matrix:
        return matrix if self._used is None else matrix[:, self._used]

    def widen(self, components: np.ndarray) -> np.ndarray:
        if self._used is None:
            return components
        # Sparse rows multiply the transpose of this layout without copying it.
        wide = np.zeros((len(components), len(self._used)), components.dtype, order="F")
        wide[:, self._used] = components
        return wide

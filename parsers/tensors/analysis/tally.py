"""A tensor's values where their order does not matter."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.analysis.matrix import Matrix

COUNTED_AT_ONCE = 1 << 19  # each count clears a table of 65,536


class Tally:
    """Iterating gives the finite values piece by piece, with how often each occurs, or None if once.

    A type of 8 or 16 bits has few values, so one pass that counts bit patterns gives them all, exactly.
    Wider types are read again each time. Either way, `nan` and `inf` are known after a first iteration.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.nan = self.inf = 0
        self._matrix = matrix
        self._counted = _counted(matrix) if is_counted(matrix.dtype.itemsize) else None

    def __iter__(self) -> Iterator[tuple[Array, Array | None]]:
        self.nan = self.inf = 0
        tiles = ((self._matrix.values(area).ravel(), None) for area in self._matrix.areas())
        for values, weights in [self._counted] if self._counted else tiles:
            finite = np.isfinite(values)
            if not finite.all():
                self.nan += count_where(np.isnan(values), weights)
                self.inf += count_where(np.isinf(values), weights)
                values, weights = values[finite], None if weights is None else weights[finite]
            if len(values):
                yield values, weights


def is_counted(itemsize: int) -> bool:
    return itemsize <= 2


def count_where(mask: Array, weights: Array | None) -> int:
    return int(np.count_nonzero(mask) if weights is None else weights[mask].sum())


def dot(a: Array, b: Array, weights: Array | None) -> float:
    return float(np.vdot(a if weights is None else a * weights, b))


def _counted(matrix: Matrix) -> tuple[Array, Array]:
    itemsize = matrix.dtype.itemsize
    counts = np.zeros(1 << 8 * itemsize, np.int64)
    for area in matrix.areas(most=COUNTED_AT_ONCE):
        counts += np.bincount(matrix.bits(area).ravel(), minlength=len(counts))
    patterns = np.flatnonzero(counts > 0)
    return matrix.dtype.decoded(patterns.astype(f"u{itemsize}")), counts[patterns]

"""A tensor's values, for statistics in which their order does not matter."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.analysis.matrix import Matrix

COUNTED_AT_ONCE = 1 << 19  # more than a usual tile, since each count first clears a table of 65,536

# Values, and how often each occurs. Without weights, each occurs once.
WeightedValues = tuple[Array, Array | None]


class FiniteValues:
    """Iterating gives a matrix's finite values, piece by piece, with their weights.

    A type of 8 or 16 bits has few values, so one pass that counts bit patterns gives them all, exactly.
    Wider types are read again each time. Either way, `nan` and `inf` are known after a first iteration.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.nan = self.inf = 0
        self._matrix = matrix
        self._distinct = _distinct_values(matrix) if has_few_values(matrix.dtype.itemsize) else None

    def __iter__(self) -> Iterator[WeightedValues]:
        self.nan = self.inf = 0
        for values, weights in self._pieces():
            finite = np.isfinite(values)
            if not finite.all():
                self.nan += count_where(np.isnan(values), weights)
                self.inf += count_where(np.isinf(values), weights)
                values = values[finite]
                if weights is not None:
                    weights = weights[finite]
            if len(values):
                yield values, weights

    def _pieces(self) -> Iterator[WeightedValues]:
        if self._distinct is not None:
            yield self._distinct
            return
        for tile in self._matrix.tiles():
            yield self._matrix.values(tile).ravel(), None


def has_few_values(itemsize: int) -> bool:
    return itemsize <= 2


def count_where(mask: Array, weights: Array | None) -> int:
    if weights is None:
        return int(np.count_nonzero(mask))
    return int(weights[mask].sum())


def sum_of_squares(values: Array, weights: Array | None) -> float:
    weighted = values if weights is None else values * weights
    return float(np.vdot(weighted, values))


def _distinct_values(matrix: Matrix) -> WeightedValues:
    itemsize = matrix.dtype.itemsize
    counts = np.zeros(256**itemsize, np.int64)
    for tile in matrix.tiles(most_values=COUNTED_AT_ONCE):
        counts += np.bincount(matrix.bits(tile).ravel(), minlength=len(counts))
    patterns = np.flatnonzero(counts > 0)
    return matrix.dtype.decoded(patterns.astype(f"u{itemsize}")), counts[patterns]

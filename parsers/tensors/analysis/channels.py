"""Statistics along a tensor's last axis."""

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors import limits
from parsers.tensors.analysis.matrix import Matrix


@np.errstate(over="ignore", invalid="ignore")
def channels_of(matrix: Matrix) -> dict[str, Array] | None:
    """Columns with a row for each channel; None for an empty tensor, or a flat buffer with too many."""
    if not matrix.rows or not 0 < matrix.columns <= limits.CHANNELS:
        return None
    absmax = np.zeros(matrix.columns)
    sum_of_squares = np.zeros(matrix.columns)
    non_finite = np.zeros(matrix.columns, np.int64)
    for tile in matrix.tiles():
        in_tile = slice(tile.columns.start, tile.columns.stop)
        magnitudes = np.abs(matrix.values(tile))
        left_out = ~np.isfinite(magnitudes)
        if left_out.any():
            non_finite[in_tile] += left_out.sum(axis=0)
            magnitudes[left_out] = 0
        np.maximum(absmax[in_tile], magnitudes.max(axis=0), out=absmax[in_tile])
        sum_of_squares[in_tile] += np.einsum("ij,ij->j", magnitudes, magnitudes)

    finite = matrix.rows - non_finite
    absmax[finite == 0] = np.nan
    sum_of_squares[np.isinf(sum_of_squares)] = np.nan  # it overflowed, so it is unknown
    non_zero = absmax[absmax > 0]
    median = np.median(non_zero) if len(non_zero) else np.nan
    return {
        "channel": np.arange(matrix.columns),
        "absmax": absmax,
        "vs_median": absmax / median,
        "rms": np.sqrt(sum_of_squares / finite),
        "non_finite": non_finite,
    }

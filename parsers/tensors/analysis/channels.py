"""Statistics along a tensor's last axis."""

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors import limits
from parsers.tensors.analysis.matrix import Matrix


def channels_of(matrix: Matrix) -> dict[str, Array] | None:
    """Columns with a row for each channel; None for an empty tensor, or a flat buffer with too many."""
    if not matrix.rows or not 0 < matrix.columns <= limits.CHANNELS:
        return None
    absmax, squares = np.zeros(matrix.columns), np.zeros(matrix.columns)
    non_finite = np.zeros(matrix.columns, np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        for area in matrix.areas():
            own = slice(area.columns.start, area.columns.stop)
            sizes = np.abs(matrix.values(area))
            if (bad := ~np.isfinite(sizes)).any():
                non_finite[own] += bad.sum(axis=0)
                sizes[bad] = 0
            np.maximum(absmax[own], sizes.max(axis=0), out=absmax[own])
            squares[own] += np.einsum("ij,ij->j", sizes, sizes)
        absmax[non_finite == matrix.rows] = np.nan
        live = absmax[absmax > 0]
        return {
            "channel": np.arange(matrix.columns),
            "absmax": absmax,
            "vs_median": absmax / (np.median(live) if len(live) else np.nan),
            "rms": np.sqrt(np.where(np.isinf(squares), np.nan, squares) / (matrix.rows - non_finite)),
            "non_finite": non_finite,
        }

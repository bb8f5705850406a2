"""A tensor's statistics."""

import math
from typing import Any

import numpy as np

from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.analysis.histograms import StoredHistograms
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.tally import Tally, count_where, dot, is_counted
from parsers.tensors.analysis.tensor import Tensor


def summarise(file: RandomAccessFile, tensor: Tensor) -> dict[str, Any]:
    """Two passes: the second needs the mean for exact moments, and the range for its bins."""
    tally = Tally(Matrix(file, tensor, passes=1 if is_counted(tensor.itemsize) else 2))
    # Powers of two rescale without rounding, and keep sums of float64 values from overflowing.
    shrink = 2.0 ** -tensor.count.bit_length()
    low, high, total, zeros = math.inf, -math.inf, 0.0, 0
    for values, weights in tally:
        low, high = min(low, float(values.min())), max(high, float(values.max()))
        total += float((values * (shrink if weights is None else weights * shrink)).sum())
        zeros += count_where(values == 0, weights)
    row: dict[str, Any] = {"nan": tally.nan, "inf": tally.inf}
    if not (finite := tensor.count - tally.nan - tally.inf):
        return row
    mean, absmax = min(max(total / (finite * shrink), low), high), max(abs(low), abs(high))
    unit = unit_for(absmax)
    histograms, squares, fourths = StoredHistograms.empty(), 0.0, 0.0
    for values, weights in tally:
        scaled = values * unit
        histograms.add(values, (scaled - low * unit) / (high * unit - low * unit or 1), weights)
        deviations = np.subtract(scaled, mean * unit, out=scaled)
        squares += dot(deviations, deviations, weights)
        deviations *= deviations
        fourths += dot(deviations, deviations, weights)
    return row | {
        "min": low,
        "max": high,
        "mean": mean,
        "std": math.sqrt(squares / finite) / unit,
        "absmax": absmax,
        "kurtosis": finite * fourths / squares**2 - 3 if squares else None,
        "zero_frac": zeros / finite,
        "histograms": histograms.packed(),
    }


def unit_for(absmax: float) -> float:
    """The power of two that brings values of this size near 1."""
    return math.ldexp(1, min(max(-math.frexp(absmax)[1], -1000), 1000))

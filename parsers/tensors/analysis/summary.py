"""A tensor's statistics."""

import math
from typing import Any

import numpy as np

from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.analysis.finite_values import FiniteValues, count_where, has_few_values, sum_of_squares
from parsers.tensors.analysis.histograms import StoredHistograms
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.records.tensor import Tensor

_LARGEST_EXPONENT = 1000  # of a normalising factor, which must itself fit into float64
_NORMAL_KURTOSIS = 3


def summarise(file: RandomAccessFile, tensor: Tensor) -> dict[str, Any]:
    """The statistics in a tensor's record.

    They take two passes: the second needs the mean for exact moments, and the range for its bins.
    """
    passes_over_file = 1 if has_few_values(tensor.itemsize) else 2
    finite_values = FiniteValues(Matrix(file, tensor, passes=passes_over_file))
    columns = _range_and_mean(finite_values, tensor.count)
    if columns:
        columns |= _spread(finite_values, tensor.count, columns["min"], columns["max"], columns["mean"])
    return columns | {"nan": finite_values.nan, "inf": finite_values.inf}


def normalising_factor(absmax: float) -> float:
    """The power of two that brings values of this size near 1. Their squares then fit, and nothing is rounded."""
    _, exponent = math.frexp(absmax)
    clamped = min(max(exponent, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    return math.ldexp(1, -clamped)


def _range_and_mean(finite_values: FiniteValues, count: int) -> dict[str, Any]:
    """The first pass. Its result is empty if no value is finite."""
    # A power of two rescales without rounding, and this one keeps a sum of float64 values from overflowing.
    shrink = 2.0 ** -count.bit_length()
    low, high = math.inf, -math.inf
    shrunk_sum = 0.0
    zeros = 0
    for values, weights in finite_values:
        low = min(low, float(values.min()))
        high = max(high, float(values.max()))
        factors = shrink if weights is None else weights * shrink
        shrunk_sum += float((values * factors).sum())
        zeros += count_where(values == 0, weights)
    finite = count - finite_values.nan - finite_values.inf
    if not finite:
        return {}
    mean = shrunk_sum / (finite * shrink)
    return {
        "min": low,
        "max": high,
        "mean": min(max(mean, low), high),  # rounding can push it out of the range
        "absmax": max(abs(low), abs(high)),
        "zero_frac": zeros / finite,
    }


def _spread(finite_values: FiniteValues, count: int, low: float, high: float, mean: float) -> dict[str, Any]:
    """The second pass."""
    factor = normalising_factor(max(abs(low), abs(high)))
    width = (high * factor - low * factor) or 1
    histograms = StoredHistograms.empty()
    squares = fourth_powers = 0.0  # sums, of the deviations from the mean
    for values, weights in finite_values:
        normalised = values * factor
        histograms.add(values, (normalised - low * factor) / width, weights)
        deviations = np.subtract(normalised, mean * factor, out=normalised)
        squares += sum_of_squares(deviations, weights)
        deviations *= deviations
        fourth_powers += sum_of_squares(deviations, weights)
    finite = count - finite_values.nan - finite_values.inf
    kurtosis = None
    if squares:
        kurtosis = finite * fourth_powers / squares**2 - _NORMAL_KURTOSIS
    return {"std": math.sqrt(squares / finite) / factor, "kurtosis": kurtosis, "histograms": histograms.packed()}

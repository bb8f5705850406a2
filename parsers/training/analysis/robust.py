"""Telling incidents from noise and routine, quickly even among a million values."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from parsers.core.model.figures import Array

_MOST_WINDOWS = 20_000  # that are sorted for one curve, if the stride allows it
_LIKE_SIZE_FACTOR = 3  # an incident this many times the median size is no routine one


def trailing(values: Array, window: int, quantile: float = 0.5) -> Array:
    """For each value, a quantile of up to `window` values before it; NaN for the first.

    On long curves neighbours share one result, which is never more than half a window old.
    """
    longest_stride = max(1, window // 2)
    stride = min(1 + len(values) // _MOST_WINDOWS, longest_stride)
    padded = np.concatenate([np.full(window, np.nan), values])
    windows = sliding_window_view(padded, window)[: len(values) : stride]
    ordered = np.sort(windows, axis=1)  # the padding goes to the end
    values_in_window = np.minimum(np.arange(0, len(values), stride), window)
    column = np.rint(quantile * (values_in_window - 1)).astype(int)
    quantiles = ordered[np.arange(len(ordered)), column]
    return np.repeat(quantiles, stride)[: len(values)]


def leading(values: Array, window: int, quantile: float = 0.5) -> Array:
    """For each value, a quantile of up to `window` values after it; NaN for the last."""
    return trailing(values[::-1], window, quantile)[::-1]


def recurring(position: Array, size: Array, least: int) -> Array:
    """Which incidents, given in order, are of like size and a fixed distance apart: the script's own doing.

    None are, unless that distance separates at least `least` of them, and half of all neighbours.
    """
    none = np.zeros(len(position), bool)
    if len(position) < least:
        return none
    distance = np.diff(position)
    is_usual = distance == np.quantile(distance, 0.5, method="lower")
    if np.count_nonzero(is_usual) < max(least - 1, len(distance) / 2):
        return none
    usual_to_next = np.append(is_usual, False)
    usual_from_previous = np.insert(is_usual, 0, False)
    of_like_size = size < _LIKE_SIZE_FACTOR * np.median(size)
    found: Array = (usual_to_next | usual_from_previous) & of_like_size
    return found

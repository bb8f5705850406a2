"""Telling incidents from noise and routine, quickly even among a million values."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from parsers.core.model.figures import Array

_MOST_WINDOWS = 20_000


def trailing(values: Array, window: int, share: float = 0.5) -> Array:
    """For each value, a quantile of up to `window` values before it; NaN for the first.

    On long curves neighbours share one result, which is never more than half a window old.
    """
    stride = min(1 + len(values) // _MOST_WINDOWS, max(1, window // 2))
    padded = np.concatenate([np.full(window, np.nan), values])
    ordered = np.sort(sliding_window_view(padded, window)[: len(values) : stride], axis=1)
    known = np.minimum(np.arange(0, len(values), stride), window)
    chosen = ordered[np.arange(len(ordered)), np.rint(share * (known - 1)).astype(int)]
    return np.repeat(chosen, stride)[: len(values)]


def leading(values: Array, window: int, share: float = 0.5) -> Array:
    """The same of the values after it."""
    return trailing(values[::-1], window, share)[::-1]


def recurring(position: Array, size: Array, least: int) -> Array:
    """Which incidents, given in order, are of like size and a fixed distance apart: the script's own doing."""
    none = np.zeros(len(position), bool)
    if len(position) < least:
        return none
    apart = np.diff(position)
    on_beat = apart == np.quantile(apart, 0.5, method="lower")
    found: Array = (np.append(on_beat, False) | np.insert(on_beat, 0, False)) & (size < 3 * np.median(size))
    return found if np.count_nonzero(on_beat) >= max(least - 1, len(apart) / 2) else none

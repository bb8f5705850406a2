"""The order in which `blocks.2` comes before `blocks.10`, for files in a folder and for cells in a table.

It works on raw buffers, since a column can hold a million distinct texts.
"""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_DIGITS = 20  # a longer run is not padded, so that one hash does not swell every key
_NUMBER_MARK = 1  # below every printable byte


def natural_keys(data: NDArray[Any], offsets: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Rewrites texts so that plain byte order is their natural order: each number is marked, and padded with zeros.

    Texts and keys are laid out as in Arrow: text i is `data[offsets[i]:offsets[i + 1]]`.
    """
    starts, lengths = _digit_runs(data, offsets)
    width = min(lengths.max(initial=0), _MOST_DIGITS)
    added = 1 + (width - lengths).clip(min=0)
    added_before = np.append(0, np.cumsum(added))
    keys = np.insert(data, np.repeat(starts, added), ord("0"))
    keys[starts + added_before[:-1]] = _NUMBER_MARK
    return keys, offsets + added_before[np.searchsorted(starts, offsets)]


def naturally_sorted(names: Iterable[str]) -> list[str]:
    names = sorted(names)  # settles ties, such as `a1` and `a01`
    if len(names) < 2:
        return names
    encoded = [os.fsencode(name) for name in names]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    keys, offsets = natural_keys(data, np.cumsum([0, *map(len, encoded)]))
    order = sorted(range(len(names)), key=lambda index: keys[offsets[index] : offsets[index + 1]].tobytes())
    return [names[index] for index in order]


def _digit_runs(data: NDArray[Any], offsets: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each run of digits starts, and its length. None goes on into the next text."""
    is_digit = (data >= ord("0")) & (data <= ord("9"))
    digit_follows = np.append(is_digit, False)
    digit_precedes = np.append(False, is_digit)
    is_edge = digit_follows != digit_precedes
    is_edge[offsets] = True
    starts = np.flatnonzero(is_edge & digit_follows)
    ends = np.flatnonzero(is_edge & digit_precedes)
    return starts, ends - starts

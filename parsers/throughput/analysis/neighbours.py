"""For each measured shape, the nearest measured one that is clearly faster."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array

NO_NEIGHBOUR = -1

# With these two, a larger neighbour finishes sooner although it does more work.
_REACH = 1 / 8  # the share by which a neighbour's size may differ
_CLEAR_GAIN = 1.15
# Measurements this close to the best in reach count as equally good, so the nearest of them is named.
_AS_GOOD = 0.97
_MOST_NEIGHBOURS = 512

_LARGER, _SMALLER = 1, -1


class _Replacements(NamedTuple):
    slow_rows: Array
    faster_rows: Array


def faster_neighbours(groups: Array, dimensions: list[Array], tflops: Array) -> tuple[Array, Array]:
    """For each row, the row to use instead or NO_NEIGHBOUR, and the dimension in which the two differ.

    A neighbour is in the same group and differs in one dimension. A larger one is preferred, since padding always
    works. Among dimensions, the one with the fastest neighbour wins.
    """
    by_axis = [_replacements_along(axis, groups, dimensions, tflops) for axis in range(len(dimensions))]
    best = np.full(len(tflops), NO_NEIGHBOUR)
    best_axes = np.zeros(len(tflops), np.int8)
    for direction in (_LARGER, _SMALLER):
        undecided = best == NO_NEIGHBOUR
        for axis, replacements in enumerate(by_axis):
            slow, faster = replacements[direction]
            is_best_so_far = (best[slow] == NO_NEIGHBOUR) | (tflops[faster] > tflops[best[slow]])
            taken = undecided[slow] & is_best_so_far
            best[slow[taken]] = faster[taken]
            best_axes[slow[taken]] = axis
    return best, best_axes


def _replacements_along(axis: int, groups: Array, dimensions: list[Array], tflops: Array) -> dict[int, _Replacements]:
    """For each direction along one dimension, the rows that have a faster neighbour there, and those neighbours.

    A series is the shapes that differ in this dimension alone. Sorting by series and size puts neighbours side by side.
    """
    other_dimensions = [sizes for other, sizes in enumerate(dimensions) if other != axis]
    series = _sort_key([groups, *other_dimensions])
    order = _argsort(_sort_key([series, dimensions[axis]]))
    series = series[order]
    sizes = dimensions[axis][order]
    speeds = np.nan_to_num(tflops[order], copy=False)
    candidates = _beaten_in_their_series(series, speeds)

    replacements = {}
    for direction in (_LARGER, _SMALLER):
        best_in_reach = np.zeros(len(order))
        for rows, neighbours in _pairs_in_reach(candidates, direction, series, sizes):
            best_in_reach[rows] = np.maximum(best_in_reach[rows], speeds[neighbours])
        slow = candidates[best_in_reach[candidates] >= speeds[candidates] * _CLEAR_GAIN]

        nearest = np.full(len(order), NO_NEIGHBOUR, np.int32)
        for rows, neighbours in _pairs_in_reach(slow, direction, series, sizes):
            good_speed = np.maximum(best_in_reach[rows] * _AS_GOOD, speeds[rows] * _CLEAR_GAIN)
            is_first_good = (nearest[rows] == NO_NEIGHBOUR) & (speeds[neighbours] >= good_speed)
            nearest[rows[is_first_good]] = neighbours[is_first_good]
        replacements[direction] = _Replacements(slow_rows=order[slow], faster_rows=order[nearest[slow]])
    return replacements


def _beaten_in_their_series(series: Array, speeds: Array) -> Array:
    """The rows that some shape of their series clearly beats, near or far. Only these need a search."""
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    lengths = np.diff(starts, append=len(series))
    fastest = np.repeat(np.maximum.reduceat(speeds, starts), lengths)
    return np.flatnonzero((fastest >= speeds * _CLEAR_GAIN) & (speeds > 0))


def _pairs_in_reach(rows: Array, direction: int, series: Array, sizes: Array) -> Iterator[tuple[Array, Array]]:
    """Yields the rows with their next neighbours, then with the ones after those, while any is in reach."""
    for distance in range(1, _MOST_NEIGHBOURS):
        shift = direction * distance
        exists = rows < len(sizes) - distance if direction == _LARGER else rows >= distance
        rows = rows[exists]
        rows = rows[series[rows] == series[rows + shift]]
        own_sizes = sizes[rows]
        gaps = np.abs(sizes[rows + shift] - own_sizes)
        in_reach = gaps <= own_sizes * _REACH
        rows = rows[in_reach]
        if not len(rows):
            return
        with_another_size = rows[gaps[in_reach] > 0]  # a shape may have been measured twice
        yield with_another_size, with_another_size + shift


def _sort_key(columns: list[Array]) -> Array:
    """One integer for each row that sorts as the columns do."""
    key = np.zeros(len(columns[0]), np.int64)
    for values in columns:
        span = int(values.max(initial=0)) + 1
        would_overflow = int(key.max(initial=0)) * span >= 2**62
        if would_overflow:
            _, key = np.unique(key, return_inverse=True)
        key *= span
        key += values
    return key


def _argsort(keys: Array) -> Array:
    """A stable argsort. Sorting keys that carry their position in their low bits is several times as fast."""
    position_bits = len(keys).bit_length()
    key_bits = int(keys.max(initial=0)).bit_length()
    if key_bits + position_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = (keys << position_bits) | np.arange(len(keys))
    packed.sort()
    position_mask = (1 << position_bits) - 1
    return packed & position_mask

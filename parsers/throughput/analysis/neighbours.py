"""For each measured shape, the nearest measured one that is clearly faster."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array

# With these two, a larger neighbour finishes sooner although it does more work.
REACH = 1 / 8
CLEAR_GAIN = 1.15
# Measurements this close to the best in reach count as equally good, so the nearest of them is named.
_AS_GOOD = 0.97
_MOST_NEIGHBOURS = 512


def faster_neighbours(groups: Array, dimensions: list[Array], tflops: Array) -> tuple[Array, Array]:
    """For each row, the row to use instead or -1, and the dimension in which the two differ.

    A neighbour is in the same group and differs in one dimension. Padding up is preferred: it always works.
    """
    found = [_along(axis, groups, dimensions, tflops) for axis in range(len(dimensions))]
    best, axes = np.full(len(tflops), -1), np.zeros(len(tflops), np.int8)
    for direction in (0, 1):
        undecided = best < 0
        for axis, both in enumerate(found):
            rows, others = both[direction]
            better = undecided[rows] & ((best[rows] < 0) | (tflops[others] > tflops[best[rows]]))
            best[rows[better]], axes[rows[better]] = others[better], axis
    return best, axes


def _along(axis: int, groups: Array, dimensions: list[Array], tflops: Array) -> list[tuple[Array, Array]]:
    """Upwards and downwards: the rows that have a faster neighbour, and those neighbours."""
    fixed = _combined([groups, *(values for place, values in enumerate(dimensions) if place != axis)])
    order = _sorted_positions(_combined([fixed, dimensions[axis]]))
    fixed, sizes, speeds = fixed[order], dimensions[axis][order], np.nan_to_num(tflops[order], copy=False)
    starts = np.flatnonzero(np.diff(fixed, prepend=-1))
    fastest = np.repeat(np.maximum.reduceat(speeds, starts), np.diff(starts, append=len(order)))
    beaten = np.flatnonzero((fastest >= speeds * CLEAR_GAIN) & (speeds > 0))
    result = []
    for direction in (1, -1):
        best = np.zeros(len(order))
        for rows, others in _pairs_in_reach(beaten, direction, fixed, sizes):
            best[rows] = np.maximum(best[rows], speeds[others])
        slow = beaten[best[beaten] >= speeds[beaten] * CLEAR_GAIN]
        nearest = np.full(len(order), -1, np.int32)
        for rows, others in _pairs_in_reach(slow, direction, fixed, sizes):
            enough = np.maximum(best[rows] * _AS_GOOD, speeds[rows] * CLEAR_GAIN)
            good = (nearest[rows] < 0) & (speeds[others] >= enough)
            nearest[rows[good]] = others[good]
        result.append((order[slow], order[nearest[slow]]))
    return result


def _pairs_in_reach(rows: Array, direction: int, fixed: Array, sizes: Array) -> Iterator[tuple[Array, Array]]:
    """Each row with its next neighbour, then with the one after, while any is in reach."""
    for distance in range(1, _MOST_NEIGHBOURS):
        rows = rows[rows < len(sizes) - distance] if direction > 0 else rows[rows >= distance]
        rows = rows[fixed[rows] == fixed[rows + direction * distance]]
        own = sizes[rows]
        gaps = np.abs(sizes[rows + direction * distance] - own)
        within = gaps <= own * REACH
        rows = rows[within]
        if not len(rows):
            return
        different = rows[gaps[within] > 0]
        yield different, different + direction * distance


def _combined(columns: list[Array]) -> Array:
    """One integer for each row that sorts as the columns do."""
    key = np.zeros(len(columns[0]), np.int64)
    for values in columns:
        span = int(values.max(initial=0)) + 1
        if int(key.max(initial=0)) * span >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key *= span
        key += values
    return key


def _sorted_positions(keys: Array) -> Array:
    """Sorting keys that carry their position in their low bits is several times faster than argsort."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys << bits | np.arange(len(keys))
    packed.sort()
    return packed & (1 << bits) - 1

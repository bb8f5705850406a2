"""Ties GPU events to the host: to their launch, and through it to a step and an operator."""

import numpy as np

from parsers.core.model.figures import Array

NOT_FOUND = -1  # in place of a row or a step


def rows_with_ids(wanted: Array, ids: Array) -> Array:
    """For each wanted id, the first row of `ids` that has it. Negative ids are unknown, and equal nothing."""
    if not len(ids):
        return np.full(len(wanted), NOT_FOUND)
    order = np.argsort(ids, kind="stable")
    positions = np.searchsorted(ids, wanted, sorter=order)
    rows = order[np.minimum(positions, len(ids) - 1)]
    found = (ids[rows] == wanted) & (wanted >= 0)
    return np.where(found, rows, NOT_FOUND)


def values_at(values: Array, rows: Array, otherwise: float) -> Array:
    """`values[rows]`, with `otherwise` where the row is NOT_FOUND."""
    picked: Array = np.append(values, otherwise)[rows]  # NOT_FOUND indexes the last value
    return picked


def steps_of(launch_times: Array, start_times: Array, step_starts: Array, step_numbers: Array) -> Array:
    """For each GPU event, the step under way at its launch or, if no launch at all was recorded, at its start."""
    times = start_times if np.isnan(launch_times).all() else launch_times
    order = np.argsort(step_starts)
    latest_begun = np.searchsorted(step_starts[order], times, side="right") - 1
    latest_begun[np.isnan(times)] = NOT_FOUND
    return values_at(step_numbers[order], latest_begun, NOT_FOUND)


def enclosing_ranges(times: Array, threads: Array, starts: Array, ends: Array, range_threads: Array) -> Array:
    """For each moment on a thread, the row of the innermost of that thread's ranges around it."""
    found = np.full(len(times), NOT_FOUND)
    has_time = ~np.isnan(times)
    for thread in np.unique(threads[has_time]):
        moments = np.flatnonzero((threads == thread) & has_time)
        ranges = np.flatnonzero((range_threads == thread) & (ends > starts))
        ranges = ranges[np.lexsort((-ends[ranges], starts[ranges]))]  # by start, and outer before inner
        innermost = _innermost(times[moments], starts[ranges], ends[ranges])
        found[moments] = values_at(ranges, innermost, NOT_FOUND)
    return found


def _innermost(times: Array, starts: Array, ends: Array) -> Array:
    """For each time, the row of the innermost range around it. The ranges are one thread's, in order of start.

    Ranges nest, so where n are open, the innermost is the latest one that began at depth n.
    """
    count = len(starts)
    if not count:
        return np.full(len(times), NOT_FOUND)
    sorted_ends = np.sort(ends)
    begun = np.searchsorted(starts, times, side="right")
    depths = begun - np.searchsorted(sorted_ends, times, side="right")

    # Each range's key is its depth × count + its row. They are built in place: a large trace has millions of ranges.
    keys = np.arange(1, count + 1)
    keys -= np.searchsorted(sorted_ends, starts, side="right")
    keys *= count
    keys += np.arange(count)
    keys.sort()

    latest_at_depth = np.searchsorted(keys, depths * count + begun) - 1
    rows = keys[latest_at_depth] % count
    encloses = (starts[rows] <= times) & (times < ends[rows])
    return np.where(encloses, rows, NOT_FOUND)

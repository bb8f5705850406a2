"""Ties GPU events to the host: to their launch, and through it to a step and an operator. Results are row numbers."""

import numpy as np

from parsers.core.model.figures import Array

NONE = -1


def find(wanted: Array, keys: Array) -> Array:
    """For each id, the first row that has it. Negative ids are unknown, and equal nothing."""
    if not len(keys):
        return np.full(len(wanted), NONE)
    order = np.argsort(keys, kind="stable")
    rows = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    return np.where((keys[rows] == wanted) & (wanted >= 0), rows, NONE)


def pick(values: Array, rows: Array, otherwise: float) -> Array:
    picked: Array = np.append(values, otherwise)[rows]
    return picked


def steps_of(launched: Array, started: Array, mark_starts: Array, mark_numbers: Array) -> Array:
    """The number of the step under way at each launch; by the GPU's start times if no launch was recorded."""
    times = started if np.isnan(launched).all() else launched
    order = np.argsort(mark_starts)
    latest = np.searchsorted(mark_starts[order], times, side="right") - 1
    return pick(mark_numbers[order], np.where(np.isnan(times), NONE, latest), NONE)


def enclosing(times: Array, threads: Array, starts: Array, ends: Array, range_threads: Array) -> Array:
    """For each moment on a thread, the innermost of that thread's ranges around it."""
    found = np.full(len(times), NONE)
    for thread in np.unique(threads[~np.isnan(times)]):
        asked = np.flatnonzero((threads == thread) & ~np.isnan(times))
        own = np.flatnonzero((range_threads == thread) & (ends > starts))
        own = own[np.lexsort((-ends[own], starts[own]))]
        found[asked] = pick(own, _innermost(times[asked], starts[own], ends[own]), NONE)
    return found


def _innermost(times: Array, starts: Array, ends: Array) -> Array:
    """Ranges nest, so where n are open, the innermost is the latest one that began at depth n."""
    if not (count := len(starts)):
        return np.full(len(times), NONE)
    closings = np.sort(ends)
    begun = np.searchsorted(starts, times, side="right")
    open_then = begun - np.searchsorted(closings, times, side="right")
    # depth × count + row, built in place: a large trace has millions of ranges.
    by_depth = np.arange(1, count + 1)
    by_depth -= np.searchsorted(closings, starts, side="right")
    by_depth *= count
    by_depth += np.arange(count)
    by_depth.sort()
    rows = by_depth[np.searchsorted(by_depth, open_then * count + begun) - 1] % count
    return np.where((starts[rows] <= times) & (times < ends[rows]), rows, NONE)

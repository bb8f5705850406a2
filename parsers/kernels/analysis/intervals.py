"""Arithmetic on stretches of time."""

from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.kernels.records.linking import NOT_FOUND


@dataclass(frozen=True)
class Cover:
    """The time that some intervals take up, with their overlaps counted once."""

    starts: Array  # in order; no two of these pieces overlap
    ends: Array

    @classmethod
    def of(cls, starts: Array, ends: Array) -> "Cover":
        is_in_order = (ends >= starts).all() and (starts[1:] >= starts[:-1]).all()
        if not is_in_order:
            known = np.flatnonzero(ends >= starts)
            order = known[np.argsort(starts[known], kind="stable")]
            starts, ends = starts[order], ends[order]
        new_starts = np.maximum(starts, latest_earlier_end(ends))
        adds_time = ends > new_starts
        return cls(new_starts[adds_time], ends[adds_time])

    def within(self, starts: Array, ends: Array) -> Array:
        """How much of each of these intervals is covered."""
        until_start, until_end = self._until(np.array([starts, ends], float))
        covered: Array = until_end - until_start
        return covered

    def holds(self, times: Array) -> Array:
        held: Array = np.searchsorted(self.starts, times, "right") > np.searchsorted(self.ends, times, "right")
        return held

    def _until(self, times: Array) -> Array:
        begun = np.searchsorted(self.starts, times, side="right")
        length_of_begun = np.append(0, np.cumsum(self.ends - self.starts))[begun]
        still_to_come = np.maximum(0, np.append(-np.inf, self.ends)[begun] - times)
        covered: Array = length_of_begun - still_to_come
        return covered


def latest_earlier_end(ends: Array) -> Array:
    """For intervals in order of start, how far those before each one reach."""
    return np.append(-np.inf, np.maximum.accumulate(ends))[:-1]


def shortest_holders(firsts: Array, stops: Array, lengths: Array, count: int) -> Array:
    """For each of `count` items, the shortest interval that holds it. Each holds the items from first to stop."""
    holders = np.full(count, NOT_FOUND)
    holds_any = np.flatnonzero(stops > firsts)
    longest_first = holds_any[np.argsort(-lengths[holds_any], kind="stable")]
    spans = zip(longest_first.tolist(), firsts[longest_first].tolist(), stops[longest_first].tolist(), strict=True)
    for interval, first, stop in spans:
        holders[first:stop] = interval
    return holders


def depths(starts: Array, ends: Array) -> Array:
    """How many others lie around each interval. They must be in order of start, the outer before the inner."""
    open_ends: list[float] = []
    found = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        found.append(len(open_ends))
        open_ends.append(end)
    return np.array(found, int)

"""`slowdown`: steps that stay slower than those before them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding, Severity
from parsers.training.analysis.logs import Log
from parsers.training.analysis.pace import Intervals, training_intervals
from parsers.training.findings.wording import at_point, time_span

_SLOW_FACTOR = 1.2
_SLOW_BLOCKS = 3
_SLOW_DEVIATIONS = 4
_LEAST_SLOWDOWN_S = 5
_TIMEABLE_S = 8


def slowdowns(log: Log) -> Iterator[Finding]:
    if not (lead := log.lead) or not len(everything := training_intervals(log, lead)):
        return
    for like in np.split(np.arange(len(everything)), np.flatnonzero(np.diff(everything.workload)) + 1):
        intervals = everything.where(like)
        for first, end, usual, slow in _slow_stretches(intervals):
            lost_s = (slow - usual) * intervals.steps[first:end].sum()
            if lost_s >= _LEAST_SLOWDOWN_S:
                lasts = like[end - 1] == len(everything) - 1
                until = "the end" if lasts else lead.place(intervals.index[end - 1])
                message = (
                    f"From {lead.place(intervals.index[first])} to {until}, each {lead.axis} takes {time_span(slow)} "
                    f"instead of {time_span(usual)} ({slow / usual - 1:+.0%}), which cost {time_span(lost_s)}. "
                    "Look for a throttled GPU, a slow rank or a slower data source."
                )
                severity: Severity = "warning" if lost_s >= everything.costly_s else "info"
                yield at_point(severity, "slowdown", log, lead, intervals.index[first], message)


def _slow_stretches(intervals: Intervals) -> Iterator[tuple[int, int, float, float]]:
    """Where several blocks in a row lie well above the median of all before them, with the usual and the slow pace."""
    pace = intervals.seconds / intervals.steps
    size, blocks = _blocks(pace, intervals.seconds)
    if len(blocks) < 2 + _SLOW_BLOCKS:
        return
    before = pd.Series(blocks).expanding(2).median().shift().to_numpy()
    wobble = _SLOW_DEVIATIONS * float(np.median(np.abs(np.diff(blocks))))
    limit = np.maximum(before * _SLOW_FACTOR, before + wobble)
    resume = 0
    for first in np.flatnonzero((blocks > limit) & (before > 0)).tolist():
        if first >= resume and np.count_nonzero(blocks[first : first + _SLOW_BLOCKS] > limit[first]) == _SLOW_BLOCKS:
            usual = float(before[first])
            fast = blocks[first:] <= (usual + limit[first]) / 2
            recovered = np.flatnonzero(fast & np.append(fast[1:], True))
            resume = first + int(recovered[0]) if len(recovered) else len(blocks)
            slow = float(np.median(blocks[first:resume]))
            onset = _turning_point(pace, first * size, size, usual, slow)
            end = _turning_point(pace, resume * size, size, slow, usual) if len(recovered) else len(pace)
            yield onset, end, usual, slow


def _blocks(pace: Array, seconds: Array) -> tuple[int, Array]:
    """How many intervals make a block, and each block's pace."""
    size = int(np.clip(len(pace) // 40, 3, 50))
    # A clock that ticks in whole seconds cannot time a short interval, but it can time many together.
    coarse = not (seconds % 1).any() and np.median(seconds) < _TIMEABLE_S and seconds.any()
    if coarse:
        size = max(size, int(np.ceil(_TIMEABLE_S / np.minimum(seconds, _TIMEABLE_S).mean())))
    grid = pace[: len(pace) // size * size].reshape(-1, size)
    return size, grid.mean(axis=1) if coarse else np.median(grid, axis=1)


def _turning_point(pace: Array, near: int, reach: int, old: float, new: float) -> int:
    """The place within two blocks that best parts the old pace from the new."""
    start = max(0, near - 2 * reach)
    newness = ((pace[start : near + reach] - old) / (new - old)).clip(-0.5, 1.5) - 0.5
    return start + int(np.argmin(np.insert(np.cumsum(newness), 0, 0)))

"""`stall` and `slowdown`: time that went neither into training nor into a pause that the log announces."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding, Severity
from parsers.core.words import counted
from parsers.training.curves import Curve
from parsers.training.findings.robust import leading, trailing
from parsers.training.findings.wording import at_point, time_span
from parsers.training.logs import Log
from parsers.training.pace import Intervals, training_intervals

_NEIGHBOURS = 11
_LEAST_INTERVALS = 4
_LEAST_STALL_S = 10
_STALL_FACTOR = 5
_LONG_STALL_S, _LONG_STALL_FACTOR = 60, 2
_TIMES_THE_USUAL_DELAY = 10

_SLOW_FACTOR = 1.2
_SLOW_BLOCKS = 3
_SLOW_DEVIATIONS = 5
_LEAST_SLOWDOWN_S = 5
_TIMEABLE_S = 8

# Less lost time than both of these is only worth knowing.
_COSTLY_S, _COSTLY_SHARE = 60, 0.02


def stalls(log: Log) -> Iterator[Finding]:
    """The longest first."""
    if not (lead := log.lead) or len(intervals := training_intervals(log, lead)) < _LEAST_INTERVALS:
        return
    pace = intervals.seconds / intervals.steps
    # Slow on either side is a change of pace, and not a stall.
    usual = np.fmax(trailing(pace, _NEIGHBOURS), leading(pace, _NEIGHBOURS)) * intervals.steps
    delay = intervals.seconds - usual
    stalled = (intervals.seconds > _STALL_FACTOR * usual) & (delay > _LEAST_STALL_S)
    stalled |= (intervals.seconds > _LONG_STALL_FACTOR * usual) & (delay > _LONG_STALL_S)
    stalled &= delay > _TIMES_THE_USUAL_DELAY * np.quantile(np.abs(delay), 0.9, method="lower")
    stalled &= ~_clocks_went_forward(lead.time_s[intervals.index], delay)
    found = np.flatnonzero(stalled)
    periodic = _periodic(lead.position[intervals.index[found]], delay[found])
    if periodic.any():
        yield _regular_pauses(log, lead, intervals.index[found[periodic]], delay[found[periodic]])
    for at in sorted(found[~periodic], key=lambda at: -delay[at]):
        index = intervals.index[at]
        message = (
            f"Reaching {lead.place(index)} took {time_span(intervals.seconds[at])} instead of {time_span(usual[at])}, "
            "and the log announces no evaluation or checkpoint. Look at the data loader, the file system and the "
            "network at that time."
        )
        yield at_point(_severity(delay[at], intervals), "stall", log, lead, index, message)


def _clocks_went_forward(time_s: Array, delay: Array) -> Array:
    """Local time skips an hour early on a Sunday, when summer time begins."""
    hour_of_week = (time_s / 3600 + 4 * 24) % (7 * 24)  # 1970 began on a Thursday
    skipped: Array = (np.abs(delay - 3600) < 30) & (hour_of_week >= 1) & (hour_of_week < 5)
    return skipped


def _periodic(position: Array, delay: Array) -> Array:
    """Pauses of like length at a fixed number of steps apart are the script's own doing."""
    if len(position) < 3:
        return np.zeros(len(position), bool)
    apart = np.diff(position)
    on_beat = apart == np.quantile(apart, 0.5, method="higher")
    if np.count_nonzero(on_beat) < max(2, len(apart) / 2):
        return np.zeros(len(position), bool)
    periodic: Array = (np.append(on_beat, False) | np.insert(on_beat, 0, False)) & (delay < 3 * np.median(delay))
    return periodic


def _regular_pauses(log: Log, lead: Curve, index: Array, delay: Array) -> Finding:
    message = (
        f"{counted(len(index), 'pause')} of about {time_span(float(np.median(delay)))} at regular intervals from "
        f"{lead.place(index[0])} on, {time_span(delay.sum())} in all. The log does not say why; evaluations or "
        "checkpoints are likely."
    )
    return at_point("info", "stall", log, lead, index[0], message)


def slowdowns(log: Log) -> Iterator[Finding]:
    if not (lead := log.lead) or not len(everything := training_intervals(log, lead)):
        return
    for like in np.split(np.arange(len(everything)), np.flatnonzero(np.diff(everything.workload)) + 1):
        intervals = _long_enough_to_time(everything.where(like))
        pace = intervals.seconds / intervals.steps
        for first, end, usual in _slow_stretches(pace):
            slow = float(np.median(pace[first:end]))
            lost_s = (slow - usual) * intervals.steps[first:end].sum()
            if lost_s >= _LEAST_SLOWDOWN_S:
                lasts = intervals.index[end - 1] == intervals.index[-1] and like[-1] == len(everything) - 1
                until = "the end" if lasts else lead.place(intervals.index[end - 1])
                message = (
                    f"From {lead.place(intervals.index[first])} to {until}, each {lead.axis} takes {time_span(slow)} "
                    f"instead of {time_span(usual)} ({slow / usual - 1:+.0%}), which cost {time_span(lost_s)}. "
                    "Look for a throttled GPU, a slow rank or a slower data source."
                )
                yield at_point(_severity(lost_s, everything), "slowdown", log, lead, intervals.index[first], message)


def _long_enough_to_time(intervals: Intervals) -> Intervals:
    """A clock that ticks in whole seconds cannot time short intervals, so those are pooled."""
    typical_s = float(np.minimum(intervals.seconds, _TIMEABLE_S).mean())
    if (intervals.seconds % 1).any() or np.median(intervals.seconds) >= _TIMEABLE_S or not typical_s:
        return intervals
    starts = np.arange(0, len(intervals), int(np.ceil(_TIMEABLE_S / typical_s)))
    seconds, steps = (np.add.reduceat(values, starts) for values in (intervals.seconds, intervals.steps))
    return Intervals(intervals.index[starts], seconds, steps, intervals.workload[starts])


def _slow_stretches(pace: Array) -> Iterator[tuple[int, int, float]]:
    """Where the medians of several blocks in a row lie well above the median of all blocks before them."""
    size = int(np.clip(len(pace) // 40, 3, 50))
    blocks = np.median(pace[: len(pace) // size * size].reshape(-1, size), axis=1)
    if len(blocks) < 2 + _SLOW_BLOCKS:
        return
    before = pd.Series(blocks).expanding(2).median().shift().to_numpy()
    wobble = _SLOW_DEVIATIONS * float(np.median(np.abs(np.diff(blocks))))
    limit = np.maximum(before * _SLOW_FACTOR, before + wobble)
    resume = 0
    for first in np.flatnonzero((blocks > limit) & (before > 0)).tolist():
        if first >= resume and np.count_nonzero(blocks[first : first + _SLOW_BLOCKS] > limit[first]) == _SLOW_BLOCKS:
            usual = float(before[first])
            recovered = np.flatnonzero(blocks[first:] <= (usual + limit[first]) / 2)
            resume = first + int(recovered[0]) if len(recovered) else len(blocks)
            midway = (usual + np.median(blocks[first : first + _SLOW_BLOCKS])) / 2
            end = _turning_point(pace <= midway, resume * size, size) if len(recovered) else len(pace)
            yield _turning_point(pace > midway, first * size, size), end, usual


def _turning_point(holds: Array, near: int, reach: int) -> int:
    """The place within reach that best parts where something does not hold from where it does."""
    balance = np.cumsum(np.where(holds[near - reach : near + reach], 1, -1))
    return near - reach + int(np.argmin(np.insert(balance, 0, 0)))


def _severity(lost_s: float, intervals: Intervals) -> Severity:
    return "warning" if lost_s >= min(_COSTLY_S, _COSTLY_SHARE * intervals.seconds.sum()) else "info"

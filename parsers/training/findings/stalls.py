"""`stall`: time that went neither into training nor into a pause that the log announces."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding
from parsers.core.words import counted
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.analysis.pace import Intervals, training_intervals
from parsers.training.analysis.robust import leading, recurring, trailing
from parsers.training.findings.wording import at_point, time_span

_LEAST_INTERVALS = 4
_NEIGHBOURS = 11  # on each side of an interval, which show how long it should have taken
# A stall takes many times as long as usual ...
_STALL_FACTOR = 5
_LEAST_STALL_S = 10
# ... or, where points are far apart, fewer times but much longer. That one is a warning only if it is much of the run.
_LONG_STALL_FACTOR = 2
_LEAST_LONG_STALL_S = 60
_LARGE_SHARE = 0.05
# Either must stand out from how much the run's intervals vary anyway.
_USUAL_DELAY_QUANTILE = 0.9
_TIMES_THE_USUAL_DELAY = 10
_LEAST_REGULAR_PAUSES = 4

# When summer time begins, local time skips an hour early on a Sunday.
_HOUR_S = 3600
_SKIPPED_HOUR_TOLERANCE_S = 30
_FIRST_SUNDAY_HOUR, _END_SUNDAY_HOUR = 1, 5
_HOURS_OF_WEEK = 7 * 24
_UNIX_EPOCH_HOUR_OF_WEEK = 4 * 24  # counted from Sunday: 1970 began on a Thursday


def stalls(log: Log) -> Iterator[Finding]:
    """A warning for each costly stall, the longest first. Regular ones share one `info`, and so do small ones."""
    main = log.main_curve
    if not main:
        return
    intervals = log.derived(training_intervals)
    if len(intervals) < _LEAST_INTERVALS or not _may_have_stalled(intervals):
        return
    usual_s = _usual_seconds(intervals)
    delay_s = intervals.seconds - usual_s
    is_clock_change = _is_start_of_summer_time(main.time_s[intervals.point], delay_s)
    stalled = np.flatnonzero(_is_stall(intervals, usual_s, delay_s) & ~is_clock_change)

    is_regular = recurring(main.position[intervals.point[stalled]], delay_s[stalled], _LEAST_REGULAR_PAUSES)
    is_severe = _is_severe(intervals, usual_s, delay_s)[stalled]
    regular = stalled[is_regular]
    small = stalled[~is_regular & ~is_severe]
    severe = stalled[~is_regular & is_severe]

    if len(regular):
        comment = "They come at regular intervals, so evaluations or checkpoints are likely."
        yield _summary(log, main, intervals.point[regular], delay_s[regular], comment)
    if len(small):
        yield _summary(log, main, intervals.point[small], delay_s[small], "That is little of the run.")
    for index in sorted(severe, key=lambda index: -delay_s[index]):
        yield _warning(log, main, intervals.point[index], intervals.seconds[index], usual_s[index])


def _may_have_stalled(intervals: Intervals) -> bool:
    """Whether any interval is long enough even against the fastest pace. That is quicker to tell than the usual one."""
    longest_delay_s = intervals.seconds - intervals.pace.min() * intervals.steps
    return bool((longest_delay_s > _LEAST_STALL_S).any())


def _usual_seconds(intervals: Intervals) -> Array:
    """How long each interval should have taken, by its slower side: slow on one side is a change of pace."""
    pace = intervals.pace
    usual_pace = np.fmax(trailing(pace, _NEIGHBOURS), leading(pace, _NEIGHBOURS))
    usual_s: Array = usual_pace * intervals.steps
    return usual_s


def _is_stall(intervals: Intervals, usual_s: Array, delay_s: Array) -> Array:
    many_times_as_long = (intervals.seconds > _STALL_FACTOR * usual_s) & (delay_s > _LEAST_STALL_S)
    much_longer = (intervals.seconds > _LONG_STALL_FACTOR * usual_s) & (delay_s > _LEAST_LONG_STALL_S)
    usual_delay_s = np.quantile(np.abs(delay_s), _USUAL_DELAY_QUANTILE, method="lower")
    stands_out = delay_s > _TIMES_THE_USUAL_DELAY * usual_delay_s
    is_stall: Array = (many_times_as_long | much_longer) & stands_out
    return is_stall


def _is_severe(intervals: Intervals, usual_s: Array, delay_s: Array) -> Array:
    many_times_as_long = intervals.seconds > _STALL_FACTOR * usual_s
    much_of_the_run = delay_s > _LARGE_SHARE * intervals.seconds.sum()
    costly = delay_s >= intervals.costly_s
    is_severe: Array = (many_times_as_long | much_of_the_run) & costly
    return is_severe


def _is_start_of_summer_time(time_s: Array, delay_s: Array) -> Array:
    hour_of_week = (time_s / _HOUR_S + _UNIX_EPOCH_HOUR_OF_WEEK) % _HOURS_OF_WEEK
    early_on_sunday = (hour_of_week >= _FIRST_SUNDAY_HOUR) & (hour_of_week < _END_SUNDAY_HOUR)
    one_hour_late = np.abs(delay_s - _HOUR_S) < _SKIPPED_HOUR_TOLERANCE_S
    is_start: Array = one_hour_late & early_on_sunday
    return is_start


def _warning(log: Log, main: Curve, point: int, took_s: float, usual_s: float) -> Finding:
    message = (
        f"Reaching {main.place(point)} took {time_span(took_s)} instead of {time_span(usual_s)}, "
        "and the log announces no evaluation or checkpoint. Unless the script saves in silence, look at the "
        "data loader, the file system and the network at that time."
    )
    return at_point("warning", "stall", log, main, point, message, f"A stall of {time_span(took_s)}")


def _summary(log: Log, main: Curve, points: Array, delay_s: Array, comment: str) -> Finding:
    longest = points[delay_s.argmax()]
    message = (
        f"{counted(len(points), 'pause')} that the log does not announce cost {time_span(delay_s.sum())}, "
        f"the longest {time_span(delay_s.max())} before {main.place(longest)}. {comment}"
    )
    return at_point("info", "stall", log, main, longest, message, "Unannounced pauses, the longest")

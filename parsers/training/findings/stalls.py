"""`stall`: time that went neither into training nor into a pause that the log announces."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding
from parsers.core.words import counted
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.analysis.pace import training_intervals
from parsers.training.analysis.robust import leading, recurring, trailing
from parsers.training.findings.wording import at_point, time_span

_NEIGHBOURS = 11
_LEAST_INTERVALS = 4
_LEAST_STALL_S = 10
_STALL_FACTOR = 5
_LONG_STALL_S, _LONG_STALL_FACTOR = 60, 2
_TIMES_THE_USUAL_DELAY = 10
_LARGE_SHARE = 0.05
_LEAST_REGULAR_PAUSES = 4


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
    periodic = recurring(lead.position[intervals.index[found]], delay[found], _LEAST_REGULAR_PAUSES)
    if periodic.any():
        cause = "They come at regular intervals, so evaluations or checkpoints are likely."
        yield _in_brief(log, lead, intervals.index[found[periodic]], delay[found[periodic]], cause)
    found = found[~periodic]
    severe = (intervals.seconds > _STALL_FACTOR * usual) | (delay > _LARGE_SHARE * intervals.seconds.sum())
    severe = severe[found] & (delay[found] >= intervals.costly_s)
    if not severe.all():
        yield _in_brief(log, lead, intervals.index[found[~severe]], delay[found[~severe]], "That is little of the run.")
    for at in sorted(found[severe], key=lambda at: -delay[at]):
        index = intervals.index[at]
        message = (
            f"Reaching {lead.place(index)} took {time_span(intervals.seconds[at])} instead of {time_span(usual[at])}, "
            "and the log announces no evaluation or checkpoint. Unless the script saves in silence, look at the "
            "data loader, the file system and the network at that time."
        )
        yield at_point("warning", "stall", log, lead, index, message)


def _clocks_went_forward(time_s: Array, delay: Array) -> Array:
    """Local time skips an hour early on a Sunday, when summer time begins."""
    hour_of_week = (time_s / 3600 + 4 * 24) % (7 * 24)  # 1970 began on a Thursday
    skipped: Array = (np.abs(delay - 3600) < 30) & (hour_of_week >= 1) & (hour_of_week < 5)
    return skipped


def _in_brief(log: Log, lead: Curve, index: Array, delay: Array, comment: str) -> Finding:
    message = (
        f"{counted(len(index), 'pause')} that the log does not announce cost {time_span(delay.sum())}, "
        f"the longest {time_span(delay.max())} before {lead.place(index[delay.argmax()])}. {comment}"
    )
    return at_point("info", "stall", log, lead, index[delay.argmax()], message)

"""Finds durations that cannot be true, since a stream runs its work in order."""

import numpy as np

from parsers.core.model.figures import Array

# A dependent launch may begin before the kernel ahead of it ends, so small overlaps are real.
_FEWEST_OVERRUN = 4  # later events that begin and end within the wrong duration
_LEAST_OVERRUN_NS = 100e3
_MOST_WRONG_SHARE = 0.02  # with more, the trace's streams are not the queues that the work ran on


def overruns(starts: Array, durations: Array, devices: Array, streams: Array, launches: Array) -> Array:
    """Marks the events that outlast several later ones of their stream. Negative ids, and NaN, mean unknown."""
    order = np.lexsort((starts, streams, devices))
    earlier, later = order[:-_FEWEST_OVERRUN], order[_FEWEST_OVERRUN:]
    ends = starts + durations

    same_stream = (streams[earlier] == streams[later]) & (devices[earlier] == devices[later]) & (streams[earlier] >= 0)
    # The branches of one graph run side by side, and may all be booked to the stream that launched it.
    same_launch = (launches[earlier] == launches[later]) & (launches[earlier] >= 0)
    outlasts = ends[earlier] > ends[later] + _LEAST_OVERRUN_NS

    wrong = np.zeros(len(starts), bool)
    suspects = earlier[same_stream & outlasts & ~same_launch]
    if len(suspects) <= max(1, _MOST_WRONG_SHARE * len(starts)):
        wrong[suspects] = True
    return wrong

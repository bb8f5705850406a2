"""Finds durations that cannot be true, since a stream runs its work in order."""

import numpy as np

from parsers.core.model.figures import Array

# A dependent launch may begin before the kernel ahead of it ends, so small overlaps are real.
_FEWEST_OVERRUN = 4  # later events that begin and end within the wrong duration
_LEAST_OVERRUN_NS = 100e3
_LEAST_OVERRUN_OF_FEWER_NS = 10e6  # near a stream's end, where there are not that many
# With more than both of these, the trace's streams are not the queues that the work ran on.
_MOST_WRONG = 4
_MOST_WRONG_SHARE = 0.02


def overruns(starts: Array, durations: Array, devices: Array, streams: Array, launches: Array) -> Array:
    """Marks the events that outlast several later ones of their stream. Negative ids, and NaN, mean unknown."""
    order = np.lexsort((starts, streams, devices))
    places = np.arange(len(order))
    ends_a_stream = np.append((np.diff(streams[order]) != 0) | (np.diff(devices[order]) != 0), True)
    last_places = np.flatnonzero(ends_a_stream)
    later_places = np.minimum(places + _FEWEST_OVERRUN, last_places[np.searchsorted(last_places, places)])
    earlier, later = order, order[later_places]
    least_overrun = np.where(later_places - places == _FEWEST_OVERRUN, _LEAST_OVERRUN_NS, _LEAST_OVERRUN_OF_FEWER_NS)
    ends = starts + durations

    # The branches of one graph run side by side, and may all be booked to the stream that launched it.
    same_launch = (launches[earlier] == launches[later]) & (launches[earlier] >= 0)
    outlasts = ends[earlier] > ends[later] + least_overrun

    wrong = np.zeros(len(starts), bool)
    suspects = earlier[(streams[earlier] >= 0) & outlasts & ~same_launch]
    if len(suspects) <= max(_MOST_WRONG, _MOST_WRONG_SHARE * len(starts)):
        wrong[suspects] = True
    return wrong

"""Finds where steps stay slower than all those before them.

Single intervals are too noisy to compare, so they are judged in groups of equal size. A pace is in seconds per step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.training.analysis.pace import Intervals

# A run is cut into about this many groups, as far as these sizes allow.
_GROUPS = 40
_SMALLEST_GROUP, _LARGEST_GROUP = 3, 50
_TIMEABLE_S = 8  # the least that a clock which ticks in whole seconds can time

_LEAST_GROUPS_BEFORE = 2  # which give the usual pace
# A slowdown is this many groups in a row that are slower by this factor, and clear of the noise.
_SLOW_GROUPS = 3
_SLOW_FACTOR = 1.2
_TIMES_THE_USUAL_CHANGE = 4  # from one group to the next


class SlowStretch(NamedTuple):
    first: int  # the index of its first interval
    end: int  # the index after its last
    usual_pace: float
    slow_pace: float


def slow_stretches(intervals: Intervals) -> Iterator[SlowStretch]:
    """Where several groups in a row lie well above the median of all groups before them."""
    pace = intervals.pace
    group_size, group_pace = _grouped(pace, intervals.seconds)
    if len(group_pace) < _LEAST_GROUPS_BEFORE + _SLOW_GROUPS:
        return
    if group_pace.max() <= _SLOW_FACTOR * group_pace.min():
        return
    pace_before = pd.Series(group_pace).expanding(_LEAST_GROUPS_BEFORE).median().shift().to_numpy()
    noise = _TIMES_THE_USUAL_CHANGE * float(np.median(np.abs(np.diff(group_pace))))
    limit = np.maximum(pace_before * _SLOW_FACTOR, pace_before + noise)
    slow_groups = np.flatnonzero((group_pace > limit) & (pace_before > 0))

    end_group = 0
    for first_group in slow_groups.tolist():
        if first_group < end_group or not _stays_above(group_pace[first_group:], limit[first_group]):
            continue
        usual = float(pace_before[first_group])
        halfway_back = (usual + limit[first_group]) / 2
        end_group = first_group + _groups_until_recovery(group_pace[first_group:], halfway_back)
        slow = float(np.median(group_pace[first_group:end_group]))

        first = _change_point(pace, first_group, group_size, old=usual, new=slow)
        if end_group < len(group_pace):
            end = _change_point(pace, end_group, group_size, old=slow, new=usual)
        else:
            end = len(pace)
        yield SlowStretch(first, end, usual, slow)


def _grouped(pace: Array, seconds: Array) -> tuple[int, Array]:
    """How many intervals make a group, and each group's pace."""
    size = int(np.clip(len(pace) // _GROUPS, _SMALLEST_GROUP, _LARGEST_GROUP))
    in_whole_seconds = seconds.any() and not (seconds % 1).any()
    if not in_whole_seconds or np.median(seconds) >= _TIMEABLE_S:
        return size, np.median(_in_rows(pace, size), axis=1)
    # A clock that ticks in whole seconds cannot time a short interval, but it can time many together.
    usual_s = np.minimum(seconds, _TIMEABLE_S).mean()
    size = max(size, int(np.ceil(_TIMEABLE_S / usual_s)))
    return size, _in_rows(pace, size).mean(axis=1)


def _in_rows(values: Array, size: int) -> Array:
    """Leaves out the values that do not fill a last row."""
    rows = len(values) // size
    return values[: rows * size].reshape(rows, size)


def _stays_above(group_pace: Array, limit: float) -> bool:
    return bool(np.count_nonzero(group_pace[:_SLOW_GROUPS] > limit) == _SLOW_GROUPS)


def _groups_until_recovery(group_pace: Array, fast_pace: float) -> int:
    """How many groups come before two fast ones in a row, or before a fast last one. Without either, all."""
    is_fast = group_pace <= fast_pace
    next_is_fast = np.append(is_fast[1:], True)
    recovered = np.flatnonzero(is_fast & next_is_fast)
    return int(recovered[0]) if len(recovered) else len(group_pace)


def _change_point(pace: Array, group: int, group_size: int, old: float, new: float) -> int:
    """The interval that best divides the old pace from the new, within this group and the two before it."""
    start = max(0, (group - 2) * group_size)
    stop = (group + 1) * group_size
    # 0 at the old pace and 1 at the new. The clipping keeps one outlier from deciding.
    share_of_change = ((pace[start:stop] - old) / (new - old)).clip(-0.5, 1.5)
    # The sum falls while intervals are nearer the old pace, and rises once they are nearer the new.
    running_sum = np.insert(np.cumsum(share_of_change - 0.5), 0, 0)
    return start + int(np.argmin(running_sum))

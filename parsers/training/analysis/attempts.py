"""Where a run was launched again, which divides it into attempts.

A pair is two neighbouring points of a curve, and has the index of the earlier one.
"""

import numpy as np

from parsers.core.model.figures import Array
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.records import Event

# A restart takes time: this many times the usual gap between points and, to repeat a step, this many seconds.
_DOWNTIME_FACTOR = 5
_LEAST_DOWNTIME_S = 10
# A curve that stands still or goes back this often is several ranks' output, interleaved.
_INTERLEAVED_SHARE = 0.2
_LEAST_INTERLEAVED_PAIRS = 3
_INTERLEAVED_LAG_POINTS = 2  # how far one rank's output may then be behind another's


def restarts(log: Log, curve: Curve) -> Array:
    """The index of the first point of each attempt that does steps over again."""
    if (np.diff(curve.position) > 0).all():
        return np.zeros(0, int)
    pairs = np.union1d(_pairs_going_back(log, curve), _pairs_repeating_a_step(log, curve))
    first_points: Array = pairs + 1
    return first_points


def relaunch_lines(log: Log) -> Array:
    """The line at which each attempt after the first begins, whether or not it lost any steps."""
    main = log.main_curve
    if not main:
        return np.zeros(0, int)
    launches = log.lines_of(Event.LAUNCH)
    launches = launches[launches > main.line[0]]
    ends = log.lines_of(Event.END)
    final_ends = ends[ends >= main.line[-1]]
    if len(final_ends):
        # Once a run has ended, a checkpoint is loaded to be evaluated.
        launches = launches[launches < final_ends.min()]
    signs = np.sort(np.concatenate([launches, main.line[restarts(log, main)]]))
    # Signs without a point between them are of the same launch, which begins at the first.
    points_before = np.searchsorted(main.line, signs)
    _, first_of_each = np.unique(points_before, return_index=True)
    lines: Array = signs[first_of_each]
    return lines


def any_between(lines: Array, after: Array, up_to: Array) -> Array:
    """For each pair of bounds, whether one of the lines lies between them."""
    lines = np.sort(lines)
    found: Array = np.searchsorted(lines, up_to, side="right") > np.searchsorted(lines, after, side="right")
    return found


def _announced(log: Log, event: Event, curve: Curve, pairs: Array) -> Array:
    """For each pair, whether the event is logged between its points."""
    return any_between(log.lines_of(event), curve.line[pairs], curve.line[pairs + 1])


def _pairs_repeating_a_step(log: Log, curve: Curve) -> Array:
    """The pairs with a restart between two records of the same step.

    A job that dies one logged step after its checkpoint never goes back. It logs that step again, much later.
    """
    advance = np.diff(curve.position)
    gap_s = np.diff(curve.time_s)
    repeats = np.flatnonzero(advance == 0)
    ordinary_gaps_s = gap_s[(advance > 0) & (gap_s >= 0)]
    if curve.axis != "step" or not len(repeats) or not len(ordinary_gaps_s):
        return np.zeros(0, int)
    is_late = gap_s[repeats] > max(_LEAST_DOWNTIME_S, _DOWNTIME_FACTOR * np.median(ordinary_gaps_s))
    launched = _announced(log, Event.LAUNCH, curve, repeats)
    paused = _announced(log, Event.PAUSE, curve, repeats)
    goes_on = np.append(advance, 0)[repeats + 1] > 0
    # Scripts that log a step again after evaluating do so every time.
    is_only_repeat = len(repeats) == 1
    launched_silently = goes_on & ~paused & is_only_repeat
    found: Array = repeats[is_late & (launched | launched_silently)]
    return found


def _pairs_going_back(log: Log, curve: Curve) -> Array:
    """The pairs that go back to an earlier step because of a restart, and not because lines are out of order."""
    back = np.flatnonzero(np.diff(curve.position) < 0)
    if not len(back):
        return back
    out_of_order = _is_late_output(curve, back) | _is_stray_line(curve, back)
    if curve.axis == "epoch":
        # A fractional epoch can slip back without a restart.
        out_of_order |= curve.position[back] != np.floor(curve.position[back])
    found: Array = back[_announced(log, Event.LAUNCH, curve, back) | ~out_of_order]
    return found


def _is_late_output(curve: Curve, back: Array) -> Array:
    """For each pair that goes back, whether its second point is only another rank's, printed late."""
    advance = np.diff(curve.position)
    gap_s = np.diff(curve.time_s)
    # Ranks whose output is held in buffers fall behind again and again, and in time too.
    back_in_time: Array = (gap_s[back] <= 0) & (len(back) > 1)

    forward = advance > 0
    pairs_not_forward = np.count_nonzero(advance <= 0)
    is_interleaved = pairs_not_forward >= max(_LEAST_INTERLEAVED_PAIRS, _INTERLEAVED_SHARE * len(advance))
    if not is_interleaved:
        return back_in_time
    usual_gap_s = np.median(gap_s[forward]) if forward.any() else np.nan
    just_behind = -advance[back] <= _INTERLEAVED_LAG_POINTS * curve.spacing
    after_downtime = gap_s[back] > _DOWNTIME_FACTOR * usual_gap_s
    late: Array = back_in_time | (just_behind & ~after_downtime)
    return late


def _is_stray_line(curve: Curve, back: Array) -> Array:
    """For each pair that goes back, whether the very next point is ahead again of where the curve had been."""
    # At the curve's end the pair's own second point stands in, which is behind.
    next_point = np.minimum(back + 2, len(curve) - 1)
    stray: Array = curve.position[next_point] > curve.position[back]
    return stray

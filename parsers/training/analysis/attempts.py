"""Where a run went back to an earlier step, which parts it into attempts."""

import numpy as np

from parsers.core.model.figures import Array
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.records import Event

# A curve that stands still or goes back this often is several ranks' output, mingled.
_MINGLED_SHARE = 0.2
_LEAST_DOWNTIME_S = 10


def restarts(log: Log, curve: Curve) -> Array:
    """The index of the first point of each attempt that does steps over again."""
    return np.union1d(_steps_back(log, curve), _steps_repeated(log, curve))


def _steps_repeated(log: Log, curve: Curve) -> Array:
    """A job that dies one logged step after its checkpoint never goes back. It logs that step again, much later."""
    advance, gap_s = np.diff(curve.position), np.diff(curve.time_s)
    same, usual_s = np.flatnonzero(advance == 0), gap_s[(advance > 0) & (gap_s >= 0)]
    if curve.axis != "step" or not len(same) or not len(usual_s):
        return same[:0]
    goes_on = np.append(advance, 0)[same + 1] > 0
    launched, paused = (
        any_between(log.lines_of(event), curve.line[same], curve.line[same + 1])
        for event in (Event.LAUNCH, Event.PAUSE)
    )
    # Scripts that log a step again after evaluating do so every time.
    unannounced = goes_on & ~paused & (len(same) == 1)
    late = gap_s[same] > max(_LEAST_DOWNTIME_S, 5 * np.median(usual_s))
    found: Array = same[late & (launched | unannounced)] + 1
    return found


def _steps_back(log: Log, curve: Curve) -> Array:
    advance = np.diff(curve.position)
    back = np.flatnonzero(advance < 0)
    if not len(back):
        return back
    launched = any_between(log.lines_of(Event.LAUNCH), curve.line[back], curve.line[back + 1])
    gap_s = np.diff(curve.time_s)
    # Ranks whose output is held in buffers fall behind again and again, and in time too. A true restart takes time.
    doubtful = (gap_s[back] <= 0) & (len(back) > 1)
    if np.count_nonzero(advance <= 0) >= max(3, _MINGLED_SHARE * len(advance)):
        usual_s = np.median(gap_s[advance > 0]) if (advance > 0).any() else np.nan
        doubtful |= (-advance[back] <= 2 * curve.interval) & ~(gap_s[back] > 5 * usual_s)
    if curve.axis == "epoch":
        doubtful |= curve.position[back] != np.floor(curve.position[back])  # a fraction can slip on its own
    # After one stray line the curve is back where it was.
    after = np.minimum(back + 2, len(curve) - 1)
    doubtful |= (curve.position[after] > curve.position[back]) & (after > back + 1)
    found: Array = back[launched | ~doubtful] + 1
    return found


def any_between(lines: Array, after: Array, up_to: Array) -> Array:
    """For each pair of bounds, whether one of the lines lies between them."""
    lines = np.sort(lines)
    found: Array = np.searchsorted(lines, up_to, "right") > np.searchsorted(lines, after, "right")
    return found


def relaunches(log: Log) -> Array:
    """The line at which each attempt after the first begins, whether or not it lost any steps."""
    if not (lead := log.lead):
        return np.zeros(0, int)
    launches = log.lines_of(Event.LAUNCH)
    launches = launches[launches > lead.line[0]]
    # Once a run has ended, a checkpoint is loaded to be evaluated.
    ends = log.lines_of(Event.END)
    launches = launches[launches < ends[ends >= lead.line[-1]].min(initial=np.iinfo(ends.dtype).max)]
    lines = np.sort(np.concatenate([launches, lead.line[restarts(log, lead)]]))
    # Of several signs of the same launch, the first.
    _, first = np.unique(np.searchsorted(lead.line, lines), return_index=True)
    found: Array = lines[first]
    return found

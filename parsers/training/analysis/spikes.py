"""Finds where a loss jumps far above its recent level.

The loss is first put on a relative scale, on which its values are called heights. A point's rise is its height above
the median of the points before it, and a deviation is a robust standard deviation of the noise around it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.robust import leading, trailing

# The level and the noise.
_LEAST_HISTORY = 5  # points of an attempt that are needed before one can be judged
_LEVEL_POINTS = 15
_NOISE_POINTS = 100
_NOISE_QUANTILE = 0.75  # of the changes from point to point
_NOISE_QUANTILE_IN_DEVIATIONS = 1.627  # that quantile, for normal noise
_EARLY_POINTS = _NOISE_POINTS // 2  # these have little noise behind them, so what lies ahead counts too
_EARLY_NOISE_QUANTILE = 0.6
_LEAST_NOISE = 1e-3  # a smooth curve would otherwise make every rise infinitely many deviations

# A spike rises by both of these.
_LEAST_RISE = np.log(1.15)
_LEAST_DEVIATIONS = 8
# A noisy curve needs more deviations. Heavy-tailed noise also dips far below the curve, which a spike never does,
# and hard batches make single points rise again and again.
_TIMES_THE_DEEPEST_DIP = 2.5
_TIMES_THE_USUAL_BUMP = 2.5
_BUMP_DEVIATIONS = 10  # higher bumps may be spikes, which must not hide each other
_BUMPS_PASSED_OVER = 2  # so the usual bump is the third highest
# Both of these are always enough, however noisy the curve.
_CERTAIN_RISE = np.log(1.8)
_CERTAIN_DEVIATIONS = 15

# The loss has recovered once it is within either of these of its old level.
_RECOVERED_RISE = _LEAST_RISE / 2
_RECOVERED_DEVIATIONS = 2
# One episode is one spike. It lasts this long, or until just after the recovery if that comes sooner.
_EPISODE_POINTS = 50
_POINTS_AFTER_RECOVERY = 3
_SEARCH_GROWTH = 8  # most spikes recover soon, so the search for the recovery widens by this factor at a time

# The relative scale.
_LARGEST_LOSS = 1e300  # so that differences stay finite
_NEGLIGIBLE_SHARE = 0.02  # of the initial loss; a loss below this can treble without meaning anything
_NEGLIGIBLE_DIGITS = 10  # units of the last printed decimal: from 0.0001 to 0.0002 may be rounding alone
_ROUNDED_DECIMALS = (3, 4, 5, 6)
_LEAST_OFFSET = 1e-12  # keeps the logarithm finite
_LEAST_SCALE = 1e-6  # keeps the division finite


class Spike(NamedTuple):
    """One episode, by the indices of its points in the curve."""

    onset: int
    peak: int
    recovery: int | None  # None if the loss stays up
    level: float  # the loss before it


class _Episode(NamedTuple):
    """A spike, by indices into one attempt's heights."""

    onset: int
    peak: int
    recovery: int | None


def spikes_in(loss: Curve, restarts: Array) -> Iterator[Spike]:
    """Each attempt is judged by itself. `restarts` are the indices at which the later ones begin."""
    usable = _usable_points(loss)
    if len(usable) <= _LEAST_HISTORY:
        return
    heights = _heights(loss.value[usable])
    attempt_bounds = [0, *np.searchsorted(usable, restarts), len(usable)]
    for start, stop in pairwise(attempt_bounds):
        points = usable[start:stop]
        if len(points) <= _LEAST_HISTORY:
            continue
        for onset, peak, recovery in _episodes(heights[start:stop]):
            before = points[max(0, onset - _LEVEL_POINTS) : onset]
            yield Spike(
                onset=points[onset],
                peak=points[peak],
                recovery=None if recovery is None else points[recovery],
                level=float(np.median(loss.value[before])),
            )


def _usable_points(loss: Curve) -> Array:
    same_position = np.diff(loss.position, prepend=np.nan) == 0
    same_value = loss.value == np.roll(loss.value, 1)
    printed_twice = same_position & same_value
    in_range = np.abs(loss.value) < _LARGEST_LOSS  # False for NaN too
    empty_batch = loss.value == 0  # a loss of exactly 0 stands for a batch with nothing to learn from
    return np.flatnonzero(in_range & ~empty_batch & ~printed_twice)


def _heights(loss: Array) -> Array:
    """The loss on a scale where a difference is a relative change.

    A loss's noise grows with its size, so logarithms even it out. A loss that can be negative is divided by its
    typical size or spread instead.
    """
    if loss.min() < 0:
        low, middle, high = np.quantile(loss, [0.05, 0.5, 0.95])
        scaled: Array = loss / max(abs(middle), high - low, _LEAST_SCALE)
        return scaled
    initial_loss = float(np.median(loss[:_LEAST_HISTORY]))
    offset = max(_NEGLIGIBLE_SHARE * initial_loss, _NEGLIGIBLE_DIGITS * _last_digit(loss), _LEAST_OFFSET)
    return np.log(loss + offset)


def _last_digit(loss: Array) -> float:
    """The unit to which the loss was rounded for printing, or 0 if it was not."""
    small = loss[loss < 1]  # rounding is nothing to a larger one
    for decimals in _ROUNDED_DECIMALS:
        if len(small) and np.array_equal(small.round(decimals), small):
            return 10.0**-decimals
    return 0


def _episodes(height: Array) -> Iterator[_Episode]:
    level = trailing(height, _LEVEL_POINTS)
    rise = height - level
    if not (rise > _LEAST_RISE).any():  # which spares measuring the noise
        return
    noise = _noise(height)
    high_points = np.flatnonzero(rise > _rise_needed(height, level, noise))
    end = _LEAST_HISTORY  # no episode may begin before this index
    for first_high in high_points.tolist():
        if first_high < end:
            continue
        recovered_height = level[first_high] + max(_RECOVERED_RISE, _RECOVERED_DEVIATIONS * noise[first_high])
        recovery = _recovery(height, first_high, recovered_height)
        end = _episode_end(first_high, recovery, high_points, len(height))
        peak = first_high + int(np.argmax(height[first_high:end]))
        yield _Episode(_onset(rise, first_high), peak, recovery)


def _noise(height: Array) -> Array:
    """The size of one deviation at each point, from the changes between neighbours before it."""
    change = np.abs(np.diff(height, prepend=height[1]))
    usual_change = trailing(change, _NOISE_POINTS, _NOISE_QUANTILE)
    early_change = np.quantile(change[:_NOISE_POINTS], _EARLY_NOISE_QUANTILE)
    usual_change[:_EARLY_POINTS] = np.fmax(usual_change[:_EARLY_POINTS], early_change)
    noise: Array = np.maximum(usual_change / _NOISE_QUANTILE_IN_DEVIATIONS, _LEAST_NOISE)
    return noise


def _rise_needed(height: Array, level: Array, noise: Array) -> Array:
    """For each point, the rise above which it is part of a spike."""
    deviations = max(
        _LEAST_DEVIATIONS,
        _TIMES_THE_DEEPEST_DIP * _deepest_dip(height, level, noise),
        _TIMES_THE_USUAL_BUMP * _usual_bump(height, noise),
    )
    clear_of_noise = deviations * noise
    certain = np.maximum(_CERTAIN_RISE, _CERTAIN_DEVIATIONS * noise)
    needed: Array = np.minimum(clear_of_noise, certain).clip(min=_LEAST_RISE)
    return needed


def _deepest_dip(height: Array, level: Array, noise: Array) -> float:
    """The most deviations by which a point lies below both the level before it and the level after it."""
    level_after = leading(height, _LEVEL_POINTS)
    dips = (np.fmin(level, level_after) - height) / noise
    return float(np.nanmax(dips[_LEAST_HISTORY:-1], initial=0))


def _usual_bump(height: Array, noise: Array) -> float:
    """How many deviations single points rise above both their neighbours, again and again."""
    higher_neighbour = np.maximum(height[:-2], height[2:])
    bumps = (height[1:-1] - higher_neighbour) / noise[1:-1]
    highest_first = np.sort(bumps[bumps < _BUMP_DEVIATIONS])[::-1]
    return float(highest_first[_BUMPS_PASSED_OVER:].max(initial=0))


def _recovery(height: Array, start: int, recovered_height: float) -> int | None:
    """The first point from `start` on that is back down, if there is one."""
    reach = _EPISODE_POINTS
    while True:
        recovered = np.flatnonzero(height[start : start + reach] <= recovered_height)
        if len(recovered):
            return start + int(recovered[0])
        if start + reach >= len(height):
            return None
        reach *= _SEARCH_GROWTH


def _episode_end(first_high: int, recovery: int | None, high_points: Array, point_count: int) -> int:
    """The index after the episode's last point."""
    stays_up_until = point_count if recovery is None else recovery
    end = min(first_high + _EPISODE_POINTS, stays_up_until + _POINTS_AFTER_RECOVERY, point_count)
    # While the loss stays up, each further high point that comes soon enough extends the episode.
    for later in high_points[np.searchsorted(high_points, end) :]:
        if later >= min(end + _EPISODE_POINTS, stays_up_until):
            break
        end = int(later) + 1
    return end


def _onset(rise: Array, first_high: int) -> int:
    """A spike that builds up over several points began where it was halfway to its first high point."""
    halfway = rise[first_high] / 2
    onset = first_high
    while rise[onset - 1] > halfway:
        onset -= 1
    return onset

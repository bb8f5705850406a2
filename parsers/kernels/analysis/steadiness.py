"""Tells a rank that is late throughout a trace from one that noise, or a single stall, made late.

The trace is split into periods. The tests take arrays of ranks × periods, which hold each rank's delay behind the
median rank as a share of a period.
"""

import math

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.kernels.analysis.student import upper_tail

_MOST_PERIODS = 10
_PERIODS_WITHOUT_STEPS = 4
_FEWEST_PERIODS = 2  # one period has no variance, and cannot tell a stall from steady lateness

_NOTICEABLE_DELAY = 0.01  # a rank counts as late in a period above this
_ENOUGH_LATE_PERIODS = 3  # with fewer, it must be late in every period after the first
_FALSE_ALARMS = 0.001  # the chance that normal noise alone passes the test, in one window
_LEAST_NOISE = 1e-9  # avoids dividing by zero

_OBVIOUS_DELAY = 0.05
_OBVIOUS_DEVIATIONS = 3


def steadiness(calls: pd.DataFrame, steps: int, span_ns: float) -> pd.DataFrame:
    """For each track, whether its lateness is `significant`, and whether it is `obvious`.

    The second test is for traces too short for statistics. `calls` are one window's arrivals, with the column `first`
    marking each group's first collective.
    """
    periods = _periods(calls, steps)

    def by_period(delays: "pd.Series[float]") -> pd.DataFrame:
        totals = delays.groupby([calls["track"], periods]).sum().unstack(fill_value=0)
        return totals * periods.nunique() / span_ns

    delays = by_period(calls["delay_ns"])
    with_first = delays.to_numpy()
    without_first = by_period(calls["delay_ns"].mask(calls["first"], 0)).to_numpy()
    passed = _run_tests(with_first, without_first)

    # A collective that only one rank recorded may have held all of its period's lateness.
    complete = ~delays.columns.isin(periods[calls["ranks"] == 1])
    if not complete.all() and complete.sum() >= _FEWEST_PERIODS:
        passed |= _run_tests(with_first[:, complete], without_first[:, complete])
    return pd.DataFrame(passed, index=delays.index, columns=["significant", "obvious"])


def _periods(calls: pd.DataFrame, steps: int) -> "pd.Series[int]":
    """Each call's period. Periods are whole steps where there are any, since a step's collectives are late together."""
    by_track = calls.groupby("track")
    if steps > 1:
        positions = by_track["step"].rank(method="dense").fillna(1).astype(int) - 1
        period_count = min(steps, _MOST_PERIODS)
    else:
        positions = by_track.cumcount()
        period_count = _PERIODS_WITHOUT_STEPS
    position_count = positions.groupby(calls["track"]).transform("max") + 1
    return positions * period_count // position_count


def _run_tests(with_first: Array, without_first: Array) -> Array:
    """Both tests for each rank, from its delays with and without the first collectives.

    The first period is in doubt: its first collective may hold start-up skew, or a data loader's only stall in that
    period. So the delays are read in three ways, and the reading that shows a rank most clearly counts.
    """
    without_first_period = without_first[:, 1:]
    readings = (with_first, without_first, without_first_period)
    delays = np.maximum(with_first, without_first)

    lowest_chance = np.min([_chance_of_noise(reading) for reading in readings], axis=0)
    # Each reading of each rank is one more opportunity for a false alarm.
    chance = lowest_chance * len(readings) * len(delays)
    significant = _often_late(delays) & (chance < _FALSE_ALARMS)

    lowest_noise = np.min([_noise(reading) for reading in readings], axis=0)
    return np.column_stack([significant, _obviously_late(delays, lowest_noise)])


def _often_late(delays: Array) -> Array:
    late = delays > _NOTICEABLE_DELAY
    late_periods = late.sum(axis=1)
    in_half_the_periods = late_periods >= max(_FEWEST_PERIODS, delays.shape[1] / 2)
    in_enough_periods = late_periods >= _ENOUGH_LATE_PERIODS
    in_all_but_the_first = late[:, 1:].all(axis=1)
    often: Array = in_half_the_periods & (in_enough_periods | in_all_but_the_first)
    return often


def _obviously_late(delays: Array, noise: Array) -> Array:
    thresholds = np.maximum(_OBVIOUS_DELAY, _OBVIOUS_DEVIATIONS * noise)
    very_late = delays > thresholds[:, None]
    in_all_but_the_first = very_late[:, 1:].all(axis=1)
    in_several_periods = very_late.sum(axis=1) >= _FEWEST_PERIODS
    obviously: Array = in_all_but_the_first & in_several_periods
    return obviously


def _noise(delays: Array) -> Array:
    """The standard deviation of a delay between periods: that of all ranks, or more for a rank that is erratic itself.

    A rank's own variance rests on few periods, so only half of it counts.
    """
    ranks, periods = delays.shape
    if periods < _FEWEST_PERIODS:
        return np.zeros(ranks)
    variances = delays.var(axis=1, ddof=1)
    noise: Array = np.sqrt(np.maximum(variances / 2, variances.mean()))
    return noise


def _chance_of_noise(delays: Array) -> Array:
    """For each rank, the p-value of Student's one-sided test of its mean delay."""
    ranks, periods = delays.shape
    if periods < _FEWEST_PERIODS:
        return np.ones(ranks)
    degrees_of_freedom = (ranks - 1) * (periods - 1)
    mean_delays = delays.mean(axis=1).clip(min=0)
    t_scores = mean_delays * math.sqrt(periods) / np.maximum(_noise(delays), _LEAST_NOISE)
    return upper_tail(t_scores, degrees_of_freedom)

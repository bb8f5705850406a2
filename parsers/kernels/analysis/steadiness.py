"""Tells a rank that is late throughout a trace from one that noise, or a single stall, made late."""

import math

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array

# Shares of a period.
_NOTICEABLE = 0.01
_BLATANT = 0.05

_FALSE_ALARMS = 0.001  # the chance that normal noise alone passes the test, in one window
_BLATANT_DEVIATIONS = 3
_MOST_PERIODS = 10
_PERIODS_WITHOUT_STEPS = 4


def steadiness(calls: pd.DataFrame, steps: int, span_ns: float) -> pd.DataFrame:
    """For each track, whether it is `significant`ly late, or `blatant`ly so in a trace too short for statistics."""
    periods = _periods(calls, steps)
    whole, settled = (
        leads.groupby([calls["track"], periods]).sum().unstack(fill_value=0) * periods.nunique() / span_ns
        for leads in (calls["lead_ns"], calls["lead_ns"].mask(calls["first"], 0))
    )
    tests = _tests(whole.to_numpy(), settled.to_numpy())
    # A collective that only one rank recorded may have held all of its period's lateness.
    complete = ~whole.columns.isin(periods[calls["ranks"] == 1])
    if 2 <= complete.sum() < len(complete):
        tests |= _tests(whole.to_numpy()[:, complete], settled.to_numpy()[:, complete])
    return pd.DataFrame(tests, whole.index, ["significant", "blatant"])


def _tests(whole: Array, settled: Array) -> Array:
    """From ranks × periods of leads over the median rank, with and without the first collectives.

    The first period is in doubt: its first collective may hold start-up skew, or a data loader's only stall in it.
    """
    readings = (whole, settled, settled[:, 1:])
    chances = np.min([_chance_of_noise(leads) for leads in readings], axis=0) * len(readings) * len(whole)
    leads = np.maximum(whole, settled)
    late = leads > _NOTICEABLE
    count = late.sum(axis=1)
    often = (count >= max(2, leads.shape[1] / 2)) & ((count >= 3) | late[:, 1:].all(axis=1))
    noise = np.min([_noise(leads) for leads in readings], axis=0)
    far = leads > np.maximum(_BLATANT, _BLATANT_DEVIATIONS * noise)[:, None]
    return np.column_stack([often & (chances < _FALSE_ALARMS), far[:, 1:].all(axis=1) & (far.sum(axis=1) >= 2)])


def _periods(calls: pd.DataFrame, steps: int) -> "pd.Series[int]":
    """Whole steps where there are any, since the collectives of one step are late together."""
    by_track = calls.groupby("track")
    if steps > 1:
        places, count = by_track["step"].rank(method="dense").fillna(1).astype(int) - 1, min(steps, _MOST_PERIODS)
    else:
        places, count = by_track.cumcount(), _PERIODS_WITHOUT_STEPS
    return places * count // (places.groupby(calls["track"]).transform("max") + 1)


def _noise(leads: Array) -> Array:
    """How much a lead varies from period to period: over all ranks, or more for a rank that is erratic itself.

    A rank's own variance rests on few periods, so only half of it counts.
    """
    variances: Array = leads.var(axis=1, ddof=1) if leads.shape[1] > 1 else np.zeros(len(leads))
    noise: Array = np.sqrt(np.maximum(variances / 2, variances.mean()))
    return noise


def _chance_of_noise(leads: Array) -> Array:
    """For each rank, Student's one-sided test of its mean lead."""
    ranks, periods = leads.shape
    if periods < 2:
        return np.ones(ranks)
    freedom = (ranks - 1) * (periods - 1)
    t = leads.mean(axis=1).clip(min=0) * math.sqrt(periods) / np.maximum(_noise(leads), 1e-9)
    normal = np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))  # close to the t distribution far into its tail
    return np.array([math.erfc(z / math.sqrt(2)) / 2 for z in normal])

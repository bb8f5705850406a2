"""Tells which spikes are slight: many times a loss that is near 0, and yet of no consequence."""

from collections.abc import Sequence

import numpy as np

from parsers.core.model.figures import Array
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.spikes import Spike

# Near 0 a ratio means nothing, so a jump is measured against the loss at the start.
_FIRST_POINTS = 5
_POLICY_SCALE = 2.0  # a policy's loss starts at 0, but normalised advantages give it a range of about this
_EITHER_SIGN_SHARE = 0.1  # of the points on each side of 0, for a loss to be a policy's

# A level is near 0 below the first of these, or below the second if it is also a small share of the start.
_NEAR_ZERO = 0.05
_LOW = 0.25
_LOW_SHARE = 0.1

# The share of the start up to which a jump is slight. The longer it lasts, the smaller it must be.
_BRIEF_POINTS = 3
_BRIEF_SHARE = 0.25
_PASSING_SHARE = 0.1
_LASTING_SHARE = 0.02

# One wrong example lifts a small batch's loss from 0 to where it started. That happens again and again.
_LEAST_HARD_BATCHES = 4
_HARD_BATCH_FACTOR = 3  # a jump above this many times both the start and the usual one is something else


def are_slight(spikes: Sequence[Spike], loss: Curve, restarts: Array, has_rewards: bool) -> Array:
    """For each spike, whether it is slight."""
    if not spikes:
        return np.zeros(0, bool)
    scale = _scale(loss.value, has_rewards)
    level = np.abs([spike.level for spike in spikes])
    jump = np.array([loss.value[spike.peak] - spike.level for spike in spikes])
    is_near_zero = (level < _NEAR_ZERO) | (level < min(_LOW, _LOW_SHARE * scale))
    is_brief = np.array([_points_of(spike, loss) <= _BRIEF_POINTS for spike in spikes])
    passes = np.array([spike.recovery is not None for spike in spikes])
    slight_share = np.select([is_brief, passes], [_BRIEF_SHARE, _PASSING_SHARE], _LASTING_SHARE)
    slight: Array = is_near_zero & (jump < slight_share * scale)

    attempt = np.searchsorted(restarts, [spike.onset for spike in spikes], side="right")
    for each in np.unique(attempt):
        alike = is_near_zero & is_brief & (attempt == each)
        if np.count_nonzero(alike) >= _LEAST_HARD_BATCHES:
            slight |= alike & (jump < _HARD_BATCH_FACTOR * max(scale, np.median(jump[alike])))
    return slight


def _scale(values: Array, has_rewards: bool) -> float:
    finite = values[np.isfinite(values)]
    start = float(np.abs(finite[:_FIRST_POINTS]).max())
    takes_either_sign = min(np.mean(finite < 0), np.mean(finite > 0)) >= _EITHER_SIGN_SHARE
    if takes_either_sign or (has_rewards and start < _NEAR_ZERO):
        return max(start, _POLICY_SCALE)
    return start


def _points_of(spike: Spike, loss: Curve) -> int:
    """How long it lasts, as far as the log goes."""
    end = len(loss) if spike.recovery is None else spike.recovery
    return end - spike.onset

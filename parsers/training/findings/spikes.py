"""`loss_spike`: the loss far above its rolling median."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding
from parsers.training.analysis.attempts import restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.analysis.robust import leading, recurring, trailing
from parsers.training.findings.wording import at_point
from parsers.training.records import names

_LEVEL_POINTS = 15
_NOISE_POINTS = 100
_LEAST_HISTORY = 5
_LEAST_RISE = np.log(1.15)
_LEAST_DEVIATIONS = 8
_CERTAIN_RISE, _CERTAIN_DEVIATIONS = np.log(1.8), 15
_TIMES_THE_DEEPEST_DIP = 2.5
_TIMES_THE_USUAL_BUMP = 2.5
_BUMPS_PASSED_OVER = 2
_BUMP_DEVIATIONS = 10  # higher ones may be spikes, which must not hide each other
_EPISODE_POINTS = 50
_LARGEST_LOSS = 1e300  # so that differences stay finite
_LEAST_REGULAR_SPIKES = 6
# Of the initial loss. A loss that has fallen below this can treble without meaning anything.
_NEGLIGIBLE_SHARE = 0.02
# The upper quartile of the change between two normal values, in standard deviations of one.
_QUARTILE_OF_CHANGE = 1.627


class Spike(NamedTuple):
    """Indices of points, and the level that the loss left."""

    onset: int
    peak: int
    recovery: int | None
    level: float


def loss_spikes(log: Log) -> Iterator[Finding]:
    """The highest first. Workers share their weights, so an episode that several log is told once."""
    found: list[tuple[Curve, Spike]] = []
    for curve in log.curves_of(names.LOSS):
        spikes = list(_spikes(log, curve))
        peaks = np.array([spike.peak for spike in spikes], int)
        rises = curve.value[peaks] - [spike.level for spike in spikes]
        regular = recurring(curve.position[peaks], rises, _LEAST_REGULAR_SPIKES)
        found += [(curve, spike) for spike, routine in zip(spikes, regular, strict=True) if not routine]
        if regular.any() and curve is log.lead:
            first = peaks[regular][0]
            message = (
                f"The loss jumps {regular.sum():,} times at regular intervals, first at {curve.place(first)}. "
                "That points to the order of the data, such as batches sorted by length, and not to instability."
            )
            yield at_point("info", "loss_spike", log, curve, first, message)
    found.sort(key=lambda pair: pair[1].level - float(pair[0].value[pair[1].peak]))
    told: dict[float, int] = {}
    for curve, spike in found:
        if all(told.setdefault(curve.position[at], curve.worker) == curve.worker for at in (spike.onset, spike.peak)):
            yield at_point("warning", "loss_spike", log, curve, spike.onset, _message(curve, spike))


def _spikes(log: Log, curve: Curve) -> Iterator[Spike]:
    echoed = (np.diff(curve.position, prepend=np.nan) == 0) & (curve.value == np.roll(curve.value, 1))
    # A loss of exactly 0 stands for a batch with nothing to learn from.
    usable = np.flatnonzero((np.abs(curve.value) < _LARGEST_LOSS) & (curve.value != 0) & ~echoed)
    if len(usable) <= _LEAST_HISTORY:
        return
    heights = _on_relative_scale(curve.value[usable])
    for first, end in pairwise([0, *np.searchsorted(usable, restarts(log, curve)), len(usable)]):
        own = usable[first:end]
        if len(own) > _LEAST_HISTORY:
            for onset, peak, recovery in _episodes(heights[first:end]):
                level = float(np.median(curve.value[own[max(0, onset - _LEVEL_POINTS) : onset]]))
                yield Spike(own[onset], own[peak], None if recovery is None else own[recovery], level)


def _on_relative_scale(loss: Array) -> Array:
    """A loss's noise grows with its size, so logarithms even it out. One that can be negative has no such size."""
    if loss.min() < 0:
        low, middle, high = np.quantile(loss, [0.05, 0.5, 0.95])
        scaled: Array = loss / max(abs(middle), high - low, 1e-6)
        return scaled
    return np.log(loss + max(_NEGLIGIBLE_SHARE * float(np.median(loss[:_LEAST_HISTORY])), 1e-12))


def _episodes(height: Array) -> Iterator[tuple[int, int, int | None]]:
    level = trailing(height, _LEVEL_POINTS)
    rise = height - level
    change = np.abs(np.diff(height, prepend=height[1]))
    # Early on little noise lies behind a point, so what lies ahead of it counts too.
    noise = trailing(change, _NOISE_POINTS, 0.75)
    early = slice(_NOISE_POINTS // 2)
    noise[early] = np.fmax(noise[early], np.quantile(change[:_NOISE_POINTS], 0.6))
    noise = np.maximum(noise / _QUARTILE_OF_CHANGE, 1e-3)
    # Noise with heavy tails also dips far below the curve on both sides, which a spike never does.
    dips = (np.fmin(level, leading(height, _LEVEL_POINTS)) - height) / noise
    deviations = max(_LEAST_DEVIATIONS, _TIMES_THE_DEEPEST_DIP * np.nanmax(dips[_LEAST_HISTORY:-1], initial=0))
    deviations = max(deviations, _TIMES_THE_USUAL_BUMP * _usual_bump(height, noise))
    beyond_doubt = np.maximum(_CERTAIN_RISE, _CERTAIN_DEVIATIONS * noise)
    high = np.flatnonzero(rise > np.minimum(deviations * noise, beyond_doubt).clip(_LEAST_RISE))
    next_allowed = _LEAST_HISTORY
    for onset in high.tolist():
        if onset >= next_allowed:
            calm = level[onset] + max(_LEAST_RISE / 2, 2 * noise[onset])
            recovery = _recovery(height, onset, calm)
            next_allowed = min(onset + _EPISODE_POINTS, recovery + 3 if recovery else len(height))
            # While the loss stays up, further highs belong to the episode.
            while (later := high[np.searchsorted(high, next_allowed) :][:1]).size and (
                later[0] < min(next_allowed + _EPISODE_POINTS, recovery or len(height))
            ):
                next_allowed = int(later[0]) + 1
            peak = onset + int(np.argmax(height[onset:next_allowed]))
            # A spike that builds up began where it was halfway there.
            halfway = rise[onset] / 2
            while rise[onset - 1] > halfway:
                onset -= 1
            yield onset, peak, recovery


def _usual_bump(height: Array, noise: Array) -> float:
    """How many deviations single points rise above both neighbours again and again, as hard batches make them."""
    bumps = (height[1:-1] - np.maximum(height[:-2], height[2:])) / noise[1:-1]
    highest = np.sort(bumps[bumps < _BUMP_DEVIATIONS])[::-1]
    return float(highest[_BUMPS_PASSED_OVER:].max(initial=0))


def _recovery(height: Array, onset: int, calm: float) -> int | None:
    reach = _EPISODE_POINTS
    while not (back := np.flatnonzero(height[onset : onset + reach] <= calm)).size:
        if onset + reach >= len(height):
            return None
        reach *= 8
    return onset + int(back[0])


def _message(curve: Curve, spike: Spike) -> str:
    peak = f"{curve.value[spike.peak]:.4g}"
    jump = f"to {peak} at {curve.place(spike.onset)}"
    if spike.peak != spike.onset:
        jump = f"at {curve.place(spike.onset)} and peaks at {peak} at {curve.place(spike.peak)}"
    if spike.recovery is None:
        after = "does not come back. Resume from a checkpoint before it, with a lower learning rate or other batches"
    else:
        after = f"is back by {curve.place(spike.recovery)}. Look at the gradient norm and the batches just before it"
    return f"The loss jumps from {spike.level:.4g} {jump}, and {after}."

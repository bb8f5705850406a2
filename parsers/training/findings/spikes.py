"""`loss_spike`: the loss far above its rolling median."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding
from parsers.training.analysis.attempts import restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.analysis.robust import recurring
from parsers.training.analysis.slight_spikes import are_slight
from parsers.training.analysis.spikes import Spike, spikes_in
from parsers.training.findings.wording import at_point
from parsers.training.records import names

_LEAST_REGULAR_SPIKES = 6


def loss_spikes(log: Log) -> Iterator[Finding]:
    """A warning for each spike, the highest first. Slight ones share one `info`, and so do regular ones."""
    irregular: list[tuple[Curve, Spike]] = []
    for curve in log.curves_of(names.LOSS):
        attempt_starts = restarts(log, curve)
        spikes = list(spikes_in(curve, attempt_starts))
        peaks = np.array([spike.peak for spike in spikes], int)
        jumps = np.array([_jump(curve, spike) for spike in spikes])
        is_regular = recurring(curve.position[peaks], jumps, _LEAST_REGULAR_SPIKES)
        if is_regular.any() and curve is log.loss_curve:
            yield _regular_spikes(log, curve, peaks[is_regular])
        is_slight = are_slight(spikes, curve, attempt_starts, log.has_rewards) & ~is_regular
        if is_slight.any() and curve is log.loss_curve:
            yield _slight_spikes(log, curve, list(compress(spikes, is_slight)))
        irregular += [(curve, spike) for spike in compress(spikes, ~is_regular & ~is_slight)]
    irregular.sort(key=lambda found: _jump(*found), reverse=True)
    for curve, spike in _once_for_all_workers(irregular):
        yield at_point("warning", "loss_spike", log, curve, spike.onset, _message(curve, spike), "The loss jumps")


def _jump(curve: Curve, spike: Spike) -> float:
    return float(curve.value[spike.peak]) - spike.level


def _once_for_all_workers(spikes: list[tuple[Curve, Spike]]) -> Iterator[tuple[Curve, Spike]]:
    """Leaves out a spike that begins or peaks where another worker's did: workers share their weights."""
    first_worker_at: dict[float, int] = {}

    def claim(curve: Curve, index: int) -> bool:
        first_worker = first_worker_at.setdefault(curve.position[index], curve.worker)
        return first_worker == curve.worker

    for curve, spike in spikes:
        if claim(curve, spike.onset) and claim(curve, spike.peak):
            yield curve, spike


def _regular_spikes(log: Log, curve: Curve, peaks: Array) -> Finding:
    message = (
        f"The loss jumps {len(peaks):,} times at regular intervals, first at {curve.place(peaks[0])}. "
        "That points to the order of the data, such as batches sorted by length, and not to instability."
    )
    return at_point("info", "loss_spike", log, curve, peaks[0], message, "Regular jumps of the loss begin")


def _slight_spikes(log: Log, curve: Curve, spikes: list[Spike]) -> Finding:
    highest = max(spikes, key=lambda spike: _jump(curve, spike))
    jump = f"from {highest.level:.4g} to {curve.value[highest.peak]:.4g} at {curve.place(highest.peak)}"
    if len(spikes) > 1:
        jump = f"{len(spikes):,} times, at most {jump}"
    message = f"The loss jumps {jump}. So close to 0, a hard batch is enough for that."
    return at_point("info", "loss_spike", log, curve, highest.onset, message, "A loss near 0 jumps")


def _message(curve: Curve, spike: Spike) -> str:
    peak = f"{curve.value[spike.peak]:.4g}"
    if spike.peak == spike.onset:
        jump = f"to {peak} at {curve.place(spike.onset)}"
    else:
        jump = f"at {curve.place(spike.onset)} and peaks at {peak} at {curve.place(spike.peak)}"
    if spike.recovery is None:
        after = "does not come back. Resume from a checkpoint before it, with a lower learning rate or other batches"
    else:
        after = f"is back by {curve.place(spike.recovery)}. Look at the gradient norm and the batches just before it"
    return f"The loss jumps from {spike.level:.4g} {jump}, and {after}."

"""How long a run's steps took."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.training.analysis.attempts import any_between
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.records import Event, Level, names

_STEP_TIME = re.compile(r"elapsed time per iteration \((m?s)\)")
_WORKLOAD = ("global batch size", "actual seqlen")
_PAUSING_BLOCK = re.compile(r"eval|val|test|checkpoint|ckpt|save|epoch|run|init|block")
# Time stamps may be in whole seconds.
_CLOCK_TICK_S = 1.0
# Less lost time than both of these is only worth knowing.
_COSTLY_S, _COSTLY_SHARE = 60, 0.02


@dataclass(frozen=True)
class Intervals:
    """The stretches between logged steps in which, as far as the log says, the job did nothing but train."""

    index: Array  # of the point that ends each
    seconds: Array
    steps: Array
    workload: Array  # differs where the batch or the sequences have grown, so that steps are not comparable

    def __len__(self) -> int:
        return len(self.index)

    @property
    def costly_s(self) -> float:
        return min(_COSTLY_S, _COSTLY_SHARE * float(self.seconds.sum()))

    def where(self, mask: Array | slice) -> "Intervals":
        return Intervals(self.index[mask], self.seconds[mask], self.steps[mask], self.workload[mask])


def logged_step_times(log: Log, lead: Curve) -> Iterator[tuple[Curve, float]]:
    """Megatron's own measure, if the log has it, with the seconds in its unit."""
    for curve in log.curves:
        if curve.worker == lead.worker and (found := _STEP_TIME.fullmatch(curve.metric)):
            yield curve, 0.001 if found[1] == "ms" else 1


def training_intervals(log: Log, lead: Curve) -> Intervals:
    steps, by_clock = np.diff(lead.position), np.diff(lead.time_s)
    # A stamp from a clock that is off leaves a long gap beside a negative one.
    backwards = by_clock < -_CLOCK_TICK_S
    by_clock[backwards | np.roll(backwards, 1) | np.roll(backwards, -1)] = np.nan
    logged = np.full(len(steps), np.nan)
    for curve, unit_s in logged_step_times(log, lead):
        logged = _on_same_lines(curve, lead)[1:] * unit_s * steps
    seconds = np.where(np.isnan(logged) | (by_clock > logged + 2 * _CLOCK_TICK_S), by_clock, logged)

    # Where several ranks print each step, a notice may stand between their lines.
    is_new = np.insert(steps != 0, 0, True)
    since = np.maximum.accumulate(np.where(is_new, lead.line, 0))[:-1]
    launched = (steps < 0) | any_between(log.lines_of(Event.LAUNCH), since, lead.line[1:])
    attempt = np.cumsum(launched)
    # The first steps after any launch compile kernels and fill caches.
    advanced = np.cumsum(steps > 0)
    warming = advanced - advanced[np.searchsorted(attempt, attempt)] < 2
    paused = any_between(_pause_lines(log, lead), since - 1, lead.line[1:])
    if lead.axis == "step":  # a new epoch starts its data loader anew
        paused |= (np.diff(np.floor(lead.epoch)) > 0) | (np.diff(np.ceil(lead.epoch)) > 0)

    workload = np.zeros(len(steps), int)
    for curve in log.curves:
        if curve.worker == lead.worker and curve.metric in _WORKLOAD:
            workload += np.cumsum(np.abs(np.diff(_on_same_lines(curve, lead))) > 0)
    usable = (steps > 0) & (seconds >= 0) & np.isfinite(seconds) & ~(launched | warming | paused)
    return Intervals(np.arange(1, len(lead)), seconds, steps, workload).where(usable)


def _pause_lines(log: Log, lead: Curve) -> Array:
    events, points = log.events, log.points
    blocks = [name for name in events["name"].cat.categories if _PAUSING_BLOCK.search(name)]
    evaluations = [name for name in points["metric"].cat.categories if names.is_evaluation(name)]
    evaluating = points["metric"].isin(evaluations) | (points["level"] == Level.VALIDATION)
    announced = np.concatenate([events.loc[events["event"] == Event.PAUSE, "line"], points.loc[evaluating, "line"]])
    # An evaluation that is logged with every step is part of the step.
    if len(announced) and np.isin(lead.line, announced).all():
        announced = np.setdiff1d(announced, lead.line)
    return np.concatenate([events.loc[events["name"].isin(blocks), "line"], announced])


def _on_same_lines(curve: Curve, lead: Curve) -> Array:
    nearest = np.searchsorted(curve.line, lead.line).clip(max=len(curve) - 1)
    return np.where(curve.line[nearest] == lead.line, curve.value[nearest], np.nan)

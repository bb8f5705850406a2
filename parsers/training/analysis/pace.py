"""How long a run's steps took. An interval is the time from one point of the main curve to the next."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.training.analysis.attempts import any_between
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.records import Event, Level, names

_STEP_TIME = re.compile(r"elapsed time per iteration \((?P<unit>m?s)\)")
_SECONDS_IN = {"ms": 0.001, "s": 1}
_WORKLOAD_METRICS = ("global batch size", "actual seqlen")
_PAUSING_BLOCK = re.compile(r"eval|val|test|checkpoint|ckpt|save|epoch|run|init|block")
_CLOCK_TICK_S = 1.0  # time stamps may be in whole seconds
_WARM_UP_INTERVALS = 2  # the first steps after any launch compile kernels and fill caches
# Lost time deserves a warning from either of these on.
_COSTLY_S = 60
_COSTLY_SHARE = 0.02  # of the training time


@dataclass(frozen=True)
class Intervals:
    """The intervals in which, as far as the log says, the job did nothing but train."""

    point: Array  # the index of the point that ends each
    seconds: Array
    steps: Array
    workload: Array  # a label that changes with the batch size or sequence length, after which steps are not comparable

    def __len__(self) -> int:
        return len(self.point)

    @property
    def pace(self) -> Array:
        """Seconds per step."""
        pace: Array = self.seconds / self.steps
        return pace

    @property
    def costly_s(self) -> float:
        """The least lost time that deserves a warning."""
        return min(_COSTLY_S, _COSTLY_SHARE * float(self.seconds.sum()))

    def where(self, chosen: Array) -> "Intervals":
        return Intervals(self.point[chosen], self.seconds[chosen], self.steps[chosen], self.workload[chosen])


def logged_step_times(log: Log, main: Curve) -> Iterator[tuple[Curve, float]]:
    """The curves in which Megatron times its own steps, each with the seconds in its unit."""
    for curve in log.curves:
        found = _STEP_TIME.fullmatch(curve.metric)
        if found and curve.worker == main.worker:
            yield curve, _SECONDS_IN[found["unit"]]


def training_intervals(log: Log) -> Intervals:
    """Of a log that has a main curve. Call it through `log.derived`."""
    main = log.main_curve
    assert main
    steps = np.diff(main.position)
    seconds = _seconds(log, main, steps)
    start_line = _start_lines(main, steps)
    end_line = main.line[1:]

    launched = (steps < 0) | any_between(log.lines_of(Event.LAUNCH), start_line, end_line)
    # A pause on the interval's own first line counts too.
    paused = any_between(_pause_lines(log, main), start_line - 1, end_line)
    if main.axis == "step":
        paused |= _begins_an_epoch(main)  # which starts the data loader anew
    is_timed = (seconds >= 0) & np.isfinite(seconds)
    only_trained = (steps > 0) & ~launched & ~_is_warming_up(steps, launched) & ~paused

    every = Intervals(point=np.arange(1, len(main)), seconds=seconds, steps=steps, workload=_workload(log, main))
    return every.where(is_timed & only_trained)


def _seconds(log: Log, main: Curve, steps: Array) -> Array:
    """Each interval's length: by the logged step time, unless there is none or the clock shows that more passed."""
    by_clock = np.diff(main.time_s)
    # A stamp from a clock that is off leaves a long gap beside a negative one.
    backwards = by_clock < -_CLOCK_TICK_S
    beside_backwards = np.roll(backwards, 1) | np.roll(backwards, -1)
    by_clock[backwards | beside_backwards] = np.nan

    logged = np.full(len(steps), np.nan)
    for curve, unit_s in logged_step_times(log, main):
        logged = _on_same_lines(curve, main)[1:] * unit_s * steps
    clock_shows_more = by_clock > logged + 2 * _CLOCK_TICK_S
    return np.where(np.isnan(logged) | clock_shows_more, by_clock, logged)


def _start_lines(main: Curve, steps: Array) -> Array:
    """For each interval, the line where the step that it starts from was first logged.

    Where several ranks print each step, a notice may stand between their lines.
    """
    is_new_step = np.insert(steps != 0, 0, True)
    first_line_of_step: Array = np.maximum.accumulate(np.where(is_new_step, main.line, 0))
    return first_line_of_step[:-1]


def _is_warming_up(steps: Array, launched: Array) -> Array:
    attempt = np.cumsum(launched)
    first_of_attempt = np.searchsorted(attempt, attempt)
    intervals_so_far = np.cumsum(steps > 0)
    intervals_since_launch: Array = intervals_so_far - intervals_so_far[first_of_attempt]
    return intervals_since_launch < _WARM_UP_INTERVALS


def _begins_an_epoch(main: Curve) -> Array:
    """A fractional epoch of exactly 1.0 may end one epoch or begin the next, so both its intervals count."""
    reaches_whole_number = np.diff(np.floor(main.epoch)) > 0
    leaves_whole_number = np.diff(np.ceil(main.epoch)) > 0
    begins: Array = reaches_whole_number | leaves_whole_number
    return begins


def _workload(log: Log, main: Curve) -> Array:
    """For each interval, how often the batch size or sequence length has changed so far, or a new run has begun."""
    begins_afresh = (np.diff(main.position) < 0) & (main.position[1:] <= main.position[0])
    changes = np.cumsum(begins_afresh)
    for curve in log.curves:
        if curve.worker == main.worker and curve.metric in _WORKLOAD_METRICS:
            changed = np.abs(np.diff(_on_same_lines(curve, main))) > 0  # False beside a NaN
            changes += np.cumsum(changed)
    return changes


def _pause_lines(log: Log, main: Curve) -> Array:
    """The lines that show work other than training: a notice, an evaluation's result, or the edge of a timed block."""
    points = log.points
    evaluations = [curve.line for curve in log.curves if names.is_evaluation(curve.metric)]
    validations = points["line"][points["level"] == Level.VALIDATION]
    announced = np.concatenate([log.lines_of(Event.PAUSE), *evaluations, validations])
    # An evaluation that is logged with every step is part of the step.
    if len(announced) and np.isin(main.line, announced).all():
        announced = np.setdiff1d(announced, main.line)

    return np.concatenate([log.lines_of_events_named(_PAUSING_BLOCK), announced])


def _on_same_lines(curve: Curve, main: Curve) -> Array:
    """The curve's value on each line of the main curve; NaN where it has none."""
    nearest = np.searchsorted(curve.line, main.line).clip(max=len(curve) - 1)
    return np.where(curve.line[nearest] == main.line, curve.value[nearest], np.nan)

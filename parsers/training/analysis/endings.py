"""How each attempt of a run ended: by a declared end, by a fault, or not at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.training.analysis.attempts import relaunch_lines
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.records import GPU_CAUSES, Cause, Event, FileTrait, Outcome

_ROOT_CAUSE_ORDER = {cause: order for order, cause in enumerate(Cause)}
# Cancellations that Python raises as exceptions, and so prints below a traceback.
_INTERRUPT = re.compile("KeyboardInterrupt|SignalException")


@dataclass(frozen=True)
class Ending:
    """The end of one attempt. The faults are rows of `Log.events`."""

    declared: Outcome | None  # by the log itself, once training was over; any fatal fault came after that
    fatal: pd.DataFrame  # the faults that ended the attempt, the likeliest root cause first
    survived: pd.DataFrame  # the faults after which training went on

    @property
    def root_cause(self) -> Cause | None:
        return _first_cause(self.fatal)

    @property
    def outcome(self) -> Outcome | None:
        if self.declared:
            return self.declared
        if self.root_cause is None:
            return None
        return Outcome.ABORTED if self.root_cause == Cause.CANCELLED else Outcome.CRASHED


@dataclass(frozen=True)
class _LastSteps:
    """The lines where an attempt's last two steps are first logged."""

    second_last: float
    last: float


def status(log: Log) -> Outcome | None:
    """How the last attempt ended. None if it shows no end and its format has no marker for one."""
    *_, last = endings(log)
    if last.outcome:
        return last.outcome
    return Outcome.UNFINISHED if log.traits.has_end_marker else None


def endings(log: Log) -> Iterator[Ending]:
    """The ending of the last attempt, after those of the earlier ones that have a fault or a declared end."""
    events = log.events_of(Event.FAULT, Event.END)
    # Attempt n, counted from 1, has the lines from bounds[n - 1] up to bounds[n].
    bounds = [0, *relaunch_lines(log).tolist(), np.inf]
    attempts_with_events = np.searchsorted(bounds, events["line"], side="right").tolist()
    last_attempt = len(bounds) - 1
    for attempt in sorted({*attempts_with_events, last_attempt}):
        first_line, end_line = bounds[attempt - 1], bounds[attempt]
        own_events = events[events["line"].between(first_line, end_line, inclusive="left")]
        yield _ending(log, own_events, _last_steps(log.main_curve, first_line, end_line))


def without_traceback_headers(faults: pd.DataFrame) -> pd.DataFrame:
    """Leaves out each `Traceback (most recent call last):`, which says less than the exception below it."""
    return faults[faults["name"] != Cause.TRACEBACK]


def _last_steps(main: Curve | None, first_line: float, end_line: float) -> _LastSteps:
    """An attempt's first line stands in if it logged no step, and its only step for both if it logged one."""
    if not main:
        return _LastSteps(first_line, first_line)
    start, stop = np.searchsorted(main.line, [first_line, end_line])
    is_new_step = np.diff(main.position[start:stop], prepend=np.nan) != 0
    last_two = main.line[start:stop][is_new_step][-2:]
    if not len(last_two):
        return _LastSteps(first_line, first_line)
    return _LastSteps(second_last=last_two[0], last=last_two[-1])


def _ending(log: Log, events: pd.DataFrame, steps: _LastSteps) -> Ending:
    faults = events[events["event"] == Event.FAULT]
    # An end marker counts only if no further step follows it.
    ends = events[(events["event"] == Event.END) & (events["line"] >= steps.last)]
    if len(ends):
        declared = Outcome(ends["name"].iloc[-1])
        is_fatal = faults["line"] > ends["line"].min()
    else:
        declared = None
        is_fatal = _not_survived(log, faults, steps)
    return Ending(declared, fatal=_root_cause_first(faults[is_fatal]), survived=faults[~is_fatal])


def _not_survived(log: Log, faults: pd.DataFrame, steps: _LastSteps) -> "pd.Series[bool]":
    """Which faults were fatal to an attempt that declares no end.

    In general those after the last step, but steps can reach the log after the fault that ended them.
    """
    if not log.main_curve or log.has_trait(FileTrait.OUT_OF_ORDER):
        # No step can show that training went on.
        return pd.Series(True, faults.index)
    is_fatal = faults["line"] > steps.last
    is_fatal |= _before_flushed_steps(log.main_curve, faults, is_fatal)
    return is_fatal | _before_one_more_step(faults, steps, is_fatal)


def _before_flushed_steps(main: Curve, faults: pd.DataFrame, is_fatal: "pd.Series[bool]") -> Array:
    """The last faults among the steps, if only a launcher's reports of an exit follow those.

    A dying process flushes its buffered steps after its traceback.
    """
    only_exits_follow = is_fatal.any() and (faults.loc[is_fatal, "name"] == Cause.EXIT).all()
    if not only_exits_follow:
        return np.zeros(len(faults), bool)
    points_before = np.searchsorted(main.line, faults["line"])
    among_the_last: Array = points_before >= points_before[~is_fatal].max(initial=0)
    return among_the_last


def _before_one_more_step(faults: pd.DataFrame, steps: _LastSteps, is_fatal: "pd.Series[bool]") -> "pd.Series[bool]":
    """The faults within the last step, if a later fault or the GPU's own shows that the job died.

    Other ranks can log one more step after one has died.
    """
    within_last_step = faults["line"] > steps.second_last
    gpu_failed = (within_last_step & faults["name"].isin(GPU_CAUSES)).any()
    died = bool(is_fatal.any() or gpu_failed)
    return within_last_step & died


def _root_cause_first(fatal: pd.DataFrame) -> pd.DataFrame:
    # An interrupt has a traceback of its own. One before the scheduler's notice is of an earlier error.
    errors = without_traceback_headers(fatal)
    if len(errors) and _INTERRUPT.search(errors["text"].iloc[0]):
        fatal = errors
    # What follows a cancellation is its result.
    if fatal.empty or _first_cause(fatal) == Cause.CANCELLED:
        return fatal
    order = [_ROOT_CAUSE_ORDER[cause] for cause in fatal["name"]]
    return fatal.take(np.argsort(order, kind="stable"))


def _first_cause(faults: pd.DataFrame) -> Cause | None:
    return Cause(faults["name"].iloc[0]) if len(faults) else None

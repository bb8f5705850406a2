"""How each attempt of a run ended."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.training.analysis.attempts import relaunches
from parsers.training.analysis.logs import Log
from parsers.training.records import GPU_CAUSES, Cause, Event, Note, Outcome

_PRIORITY = {cause: place for place, cause in enumerate(Cause)}


@dataclass(frozen=True)
class Ending:
    declared: Outcome | None  # by the log itself, once training was over; any fatal fault came after that
    fatal: pd.DataFrame  # the faults after which no step was taken, the likeliest root cause first
    survived: pd.DataFrame

    @property
    def outcome(self) -> Outcome | None:
        if self.declared or self.fatal.empty:
            return self.declared
        return Outcome.ABORTED if self.fatal["name"].iloc[0] == Cause.CANCELLED else Outcome.CRASHED


def status(log: Log) -> Outcome | None:
    """Unknown for a log of no known format, whose way of ending cannot be known either."""
    *_, last = endings(log)
    return last.outcome or (None if "last resort" in log.format else Outcome.UNFINISHED)


def endings(log: Log) -> Iterator[Ending]:
    events = log.events_of(Event.FAULT, Event.END)
    bounds = [0, *relaunches(log).tolist(), np.inf]
    # Only attempts in which something happened, and the last.
    eventful = {*np.searchsorted(bounds, events["line"], "right").tolist(), len(bounds) - 1}
    for attempt in sorted(eventful):
        first, end = bounds[attempt - 1], bounds[attempt]
        yield _ending(log, events[events["line"].between(first, end, "left")], first, end)


def _ending(log: Log, events: pd.DataFrame, first: float, end: float) -> Ending:
    step_before, last_step = _last_steps(log, first, end)
    ends = events[(events["event"] == Event.END) & (events["line"] >= last_step)]
    faults = events[events["event"] == Event.FAULT]
    is_fatal = faults["line"] > ends["line"].min() if len(ends) else _killed(log, faults, step_before, last_step)
    fatal = faults[is_fatal]
    # An interrupt has a traceback of its own. One before the scheduler's notice is of an earlier error.
    telling = fatal[fatal["name"] != Cause.TRACEBACK]
    if len(telling) and re.search("KeyboardInterrupt|SignalException", telling["text"].iloc[0]):
        fatal = telling
    # What follows a cancellation is its result.
    if len(fatal) and fatal["name"].iloc[0] != Cause.CANCELLED:
        fatal = fatal.take(np.argsort([_PRIORITY[cause] for cause in fatal["name"]], kind="stable"))
    return Ending(Outcome(ends["name"].iloc[-1]) if len(ends) else None, fatal, faults[~is_fatal])


def _killed(log: Log, faults: pd.DataFrame, step_before: float, last_step: float) -> "pd.Series[bool]":
    """Which faults of an attempt that declares no end were not survived."""
    fatal = faults["line"] > last_step
    if not log.lead or log.notes(Note.OUT_OF_ORDER):
        return fatal | True
    if fatal.any() and (faults.loc[fatal, "name"] == Cause.EXIT).all():
        # A dying process flushes its buffered steps after its traceback, and then the launcher speaks.
        points_before = np.searchsorted(log.lead.line, faults["line"])
        fatal |= points_before >= points_before[~fatal].max(initial=0)
    # Other ranks can log one more step after one has died.
    late = faults["line"] > step_before
    return fatal | late if fatal.any() or (late & faults["name"].isin(GPU_CAUSES)).any() else fatal


def _last_steps(log: Log, first: float, end: float) -> tuple[float, float]:
    """The lines where the attempt's last two steps are first logged."""
    if not (lead := log.lead):
        return first, first
    own = slice(*np.searchsorted(lead.line, [first, end]))
    line, position = lead.line[own], lead.position[own]
    new_steps = line[np.diff(position, prepend=np.nan) != 0]
    if not len(new_steps):
        return first, first
    return new_steps[max(0, len(new_steps) - 2)], new_steps[-1]

"""How each attempt of a run ended."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.training.attempts import relaunches
from parsers.training.logs import Log
from parsers.training.records import Cause, Event, Note, Outcome

_PRIORITY = {cause: place for place, cause in enumerate(Cause)}


@dataclass(frozen=True)
class Ending:
    declared: Outcome | None  # by the log itself, once training was over
    fatal: pd.DataFrame  # the faults after which no step was taken, the likeliest root cause first
    survived: pd.DataFrame
    after_training: bool  # the fatal faults came after the declared end

    @property
    def outcome(self) -> Outcome | None:
        if self.fatal.empty or self.after_training:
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
    last_step, settled = _last_steps(log, first, end)
    ends = events[(events["event"] == Event.END) & (events["line"] >= last_step)]
    faults = events[events["event"] == Event.FAULT]
    is_fatal = faults["line"] > (settled if ends.empty else last_step)
    if log.lead and is_fatal.any() and (faults.loc[is_fatal, "name"] == Cause.EXIT).all() and ends.empty:
        # A dying process flushes its buffered steps after its traceback, and then the launcher speaks.
        steps_before = np.searchsorted(log.lead.line, faults["line"])
        is_fatal |= steps_before >= steps_before[~is_fatal].max(initial=0)
    fatal = faults[is_fatal]
    # What follows a cancellation is its result.
    if len(fatal) and fatal["name"].iloc[0] != Cause.CANCELLED:
        fatal = fatal.take(np.argsort([_PRIORITY[cause] for cause in fatal["name"]], kind="stable"))
    after_training = len(ends) > 0 and len(fatal) > 0 and fatal["line"].min() > ends["line"].iloc[0]
    if len(ends) and len(fatal) and fatal["line"].max() < ends["line"].iloc[0]:
        fatal, is_fatal = fatal[:0], is_fatal & False
    declared = Outcome(ends["name"].iloc[-1]) if len(ends) else None
    return Ending(declared, fatal, faults[~is_fatal], bool(after_training))


def _last_steps(log: Log, first: float, end: float) -> tuple[float, float]:
    """The line where the attempt's last step is first logged, and the line after which a fault may have killed it.

    Other ranks can log one more step after one has died, so the second is that of the step before.
    """
    if not (lead := log.lead):
        return first, first
    own = slice(*np.searchsorted(lead.line, [first, end]))
    line, position = lead.line[own], lead.position[own]
    new_steps = line[np.diff(position, prepend=np.nan) != 0]
    if not len(new_steps):
        return first, first
    return new_steps[-1], first if log.notes(Note.OUT_OF_ORDER) else new_steps[max(0, len(new_steps) - 2)]

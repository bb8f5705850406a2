"""`restart`: the step went back."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.findings import Finding
from parsers.core.words import counted
from parsers.training.analysis.attempts import any_between, restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.findings.wording import at_point, time_span
from parsers.training.records import Event

# A smaller time is not from the calendar but from a stopwatch, which stood still while the job was down.
_EARLIEST_DATE = 1e8


def lost_work(log: Log) -> Iterator[Finding]:
    if not (lead := log.lead) or not len(found := restarts(log, lead)):
        return
    finished = any_between(log.lines_of(Event.END), lead.line[found - 1] - 1, lead.line[found])
    for first, index, after_end in zip([0, *found], found, finished, strict=False):
        went_back = f"The run goes back from {lead.place(index - 1)} to {lead.place(index)}"
        if lead.position[index] == lead.position[index - 1]:
            went_back = f"The run does {lead.place(index)} again"
        if after_end:
            message = f"{went_back}, after it had ended: the file holds several runs, and the views pool them."
            yield at_point("info", "restart", log, lead, index, message)
        else:
            cost = _cost(lead, first, index)
            message = f"{went_back}: {cost}. The lines before it may say why; checkpoint more often to lose less."
            yield at_point("warning", "restart", log, lead, index, message)


def _cost(lead: Curve, first: int, index: int) -> str:
    """`first` is where the attempt began that ends before `index`."""
    resumed_from = max(lead.position[index] - lead.interval, min(0, lead.position.min() - 1))
    lost = lead.position[index - 1] - resumed_from
    work = counted(round(lost), "step") if lead.axis == "step" else f"{lost:.3g} epochs"
    advance, took_s = np.diff(lead.position[first:index]), np.diff(lead.time_s[first:index])
    timed = (advance > 0) & (took_s > 0)
    lost_s = lost * np.median(took_s[timed] / advance[timed]) if timed.any() else 0
    down_s = lead.time_s[index] - lead.time_s[index - 1] if lead.time_s[index] >= _EARLIEST_DATE else 0
    return (
        f"{work} lost"
        + (f", about {time_span(lost_s)} of work" if lost_s > 0 else "")
        + (f", and {time_span(down_s)} until it logged again" if down_s > 0 else "")
    )

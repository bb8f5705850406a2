"""`slowdown`: steps that stay slower than those before them."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.findings import Finding, Severity
from parsers.training.analysis.logs import Log
from parsers.training.analysis.pace import Intervals, training_intervals
from parsers.training.analysis.slowdowns import slow_stretches
from parsers.training.findings.wording import at_point, time_span

_LEAST_LOST_S = 5


def slowdowns(log: Log) -> Iterator[Finding]:
    main = log.main_curve
    if not main:
        return
    whole_run = log.derived(training_intervals)
    for intervals in _by_workload(whole_run):
        for first, end, usual, slow in slow_stretches(intervals):
            lost_s = (slow - usual) * intervals.steps[first:end].sum()
            if lost_s >= _LEAST_LOST_S:
                first_point, last_point = intervals.point[first], intervals.point[end - 1]
                until = "the end" if last_point == whole_run.point[-1] else main.place(last_point)
                message = (
                    f"From {main.place(first_point)} to {until}, each {main.axis} takes {time_span(slow)} "
                    f"instead of {time_span(usual)} ({slow / usual - 1:+.0%}), which cost {time_span(lost_s)}. "
                    "Look for a throttled GPU, a slow rank or a slower data source."
                )
                severity: Severity = "warning" if lost_s >= whole_run.costly_s else "info"
                what = f"Steps get {slow / usual - 1:.0%} slower"
                yield at_point(severity, "slowdown", log, main, first_point, message, what)


def _by_workload(intervals: Intervals) -> list[Intervals]:
    """Splits a run where its batch size or sequence length changes, since a larger step is rightly slower."""
    if not len(intervals):
        return []
    changes = np.flatnonzero(np.diff(intervals.workload)) + 1
    return [intervals.where(indices) for indices in np.split(np.arange(len(intervals)), changes)]

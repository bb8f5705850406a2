"""`restart`: the step went back."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from parsers.core.model.findings import Finding, SourceLine
from parsers.core.words import counted
from parsers.training.analysis.attempts import any_between, restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.findings.wording import at_point, time_span
from parsers.training.records import Event

# A smaller time is not from the calendar but from a stopwatch, which stood still while the job was down.
_EARLIEST_DATE = 1e8


def lost_work(log: Log) -> Iterator[Finding]:
    """A warning for each restart, with what it cost. A new run after a finished one is an `info`."""
    main = log.main_curve
    if not main:
        return
    found = restarts(log, main)
    if not len(found):
        return
    # The end may be declared on the last step's own line.
    had_ended = any_between(log.lines_of(Event.END), main.line[found - 1] - 1, main.line[found])
    attempt_starts = [0, *found[:-1]]
    for attempt_start, restart, after_end in zip(attempt_starts, found, had_ended, strict=True):
        went_back = _what_happened(main, restart)
        if after_end:
            message = f"{went_back}, after it had ended: the file holds several runs, and the views pool them."
            yield at_point("info", "restart", log, main, restart, message, "Another run begins")
        elif not log.would_show_its_end and main.position[restart] <= main.position[0]:
            message = f"{went_back}, where it began: the file holds several runs or folds, and the views pool them."
            yield at_point("info", "restart", log, main, restart, message, "Another run begins")
        else:
            cost = _cost(main, attempt_start, restart)
            message = f"{went_back}: {cost}. The lines before it may say why; checkpoint more often to lose less."
            yield at_point("warning", "restart", log, main, restart, message, "The run is restarted")


def purged_work(log: Log) -> Iterator[Finding]:
    """A restart whose earlier points TensorBoard has withdrawn, so that the curves no longer show it."""
    for line, step, last_step in log.purges:
        message = (
            f"The run goes back from step {last_step:.0f} to step {step:.0f}, and has withdrawn the points between, "
            "which the curves leave out. The job's output may say why; checkpoint more often to lose less."
        )
        title = f"The run is restarted at step {step:.0f}"
        yield Finding(
            "warning", log.run, "restart", f"{step:.0f}", message, log.source_of(line), title=title, likeness=log.run
        )


def explained_by_crashes(findings: Iterable[Finding], crashes: Sequence[Finding]) -> Iterator[Finding]:
    """The findings, with each restart under the crash that ended the attempt before it."""
    findings = list(findings)
    deaths = [crash for crash in crashes if crash.severity != "info"]
    restarts_found = [finding for finding in findings if finding.rule == "restart"]
    in_order = sorted([*deaths, *restarts_found], key=_run_and_line)
    cause_of = {later.key: earlier for earlier, later in pairwise(in_order) if earlier.rule == "crash"}
    for finding in findings:
        cause = cause_of.get(finding.key)
        yield finding.explained_by(cause) if cause and cause.run == finding.run else finding


def _run_and_line(finding: Finding) -> tuple[str, int]:
    assert isinstance(finding.evidence, SourceLine)
    return finding.run, finding.evidence.line


def _what_happened(main: Curve, restart: int) -> str:
    if main.position[restart] == main.position[restart - 1]:
        return f"The run does {main.place(restart)} again"
    return f"The run goes back from {main.place(restart - 1)} to {main.place(restart)}"


def _cost(main: Curve, attempt_start: int, restart: int) -> str:
    """The work and the time that were lost with the attempt from `attempt_start` up to `restart`."""
    start_of_run = min(0, main.position.min() - 1)  # steps may count from 0 or 1
    resumed_from = max(main.position[restart] - main.spacing, start_of_run)
    lost = main.position[restart - 1] - resumed_from
    work = counted(round(lost), "step") if main.axis == "step" else f"{lost:.3g} epochs"
    cost = f"{work} lost"

    lost_s = lost * _usual_pace(main, slice(attempt_start, restart))
    if lost_s > 0:
        cost += f", about {time_span(lost_s)} of work"
    down_s = main.time_s[restart] - main.time_s[restart - 1]
    if down_s > 0 and main.time_s[restart] >= _EARLIEST_DATE:
        cost += f", and {time_span(down_s)} until it logged again"
    return cost


def _usual_pace(main: Curve, points: slice) -> float:
    """Seconds per step or epoch; NaN if the log does not show it."""
    advance = np.diff(main.position[points])
    took_s = np.diff(main.time_s[points])
    timed = (advance > 0) & (took_s > 0)
    return float(np.median(took_s[timed] / advance[timed])) if timed.any() else np.nan

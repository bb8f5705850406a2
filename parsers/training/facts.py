"""What training logs tell the overview about their jobs."""

import re
from collections.abc import Iterator, Mapping
from math import inf, isnan

import numpy as np

from parsers.core.model.facts import Fact, Happening, Progress
from parsers.core.model.findings import Finding, SourceLine, Target
from parsers.core.readers.wall_clock import has_a_date
from parsers.core.tables.data import Data
from parsers.training import rows
from parsers.training.analysis.logs import logs_by_run
from parsers.training.analysis.root_cause import is_echo, is_victims
from parsers.training.analysis.verdicts import Verdict, all_verdicts
from parsers.training.records.faults import STOPS, TIMEOUTS, Cause
from parsers.training.records.trackers import TRACKERS

_ABOUT_NAN = re.compile(r"\b(?:nans?|non-finite|not finite)\b", re.IGNORECASE)
_PID = re.compile(r"(?:pid:? |PID |: +)(\d{2,9})(?:\)| Killed)", re.ASCII)


def facts(data: Data) -> Iterator[Fact]:
    crashes = {finding.evidence: finding for finding in data.own_findings() if finding.rule == "crash"}
    for verdict in data.derived(all_verdicts):
        yield from _placements(verdict)
        yield from _outlived_timeout(verdict, crashes)
        if not verdict.root:
            continue
        log, fault = verdict.deaths[0]
        if crash := crashes.get(SourceLine(log.run, fault.line)):
            yield from _death(verdict, crash)
    for finding in data.own_findings():
        if finding.rule == "non_finite" and finding.severity == "error" and not finding.caused_by:
            yield Fact(Happening.DIVERGED, finding.run, finding=finding.key)
        elif finding.rule == "slowdown":
            yield Fact(Happening.SLOWED_DOWN, finding.run, finding=finding.key, wall_s=_onset(data, finding))


def _outlived_timeout(verdict: Verdict, crashes: Mapping[Target, Finding]) -> Iterator[Fact]:
    """The last crash that had a timeout, unless the job's end had one too."""
    last_faults = [fault for *_, last in verdict.endings.values() for fault in last.fatal]
    if verdict.root and any(fault.cause in TIMEOUTS for fault in last_faults):
        return
    for log, endings in verdict.endings.items():
        episodes = [faults for ending in endings for faults in (ending.survived, ending.fatal)]
        with_timeouts = [faults for faults in episodes if any(fault.cause in TIMEOUTS for fault in faults)]
        for fault in with_timeouts[-1] if with_timeouts else ():
            if crash := crashes.get(SourceLine(log.run, fault.line)):
                yield Fact(Happening.OUTLIVED_A_TIMEOUT, log.run, finding=crash.key, severity=crash.severity)


def _death(verdict: Verdict, crash: Finding) -> Iterator[Fact]:
    log, fault = verdict.deaths[0]
    fatal = verdict.endings[log][-1].fatal
    about = (log.run, crash.host, crash.rank, crash.caused_by or crash.key)  # a silent rank stands above its victims
    times = [each.wall_s for each in fatal if each.wall_s and not is_victims(each)]
    wall_s = (min(times), min(times)) if times else None
    yield Fact(Happening.DIED, *about, wall_s=wall_s)
    if _ABOUT_NAN.search(fault.text):
        yield Fact(Happening.REFUSED_NAN, *about)
    if is_victims(fault) or is_echo(fault) or fault.cause in STOPS:
        yield Fact(Happening.GAVE_UP, *about)
    if fault.cause in (Cause.KILLED, Cause.HOST_OUT_OF_MEMORY):
        pids = (_PID.search(each.text) for each in fatal if each.cause is Cause.KILLED)
        yield Fact(Happening.KILLED, *about, pid=next((int(found[1]) for found in pids if found), None), wall_s=wall_s)


def _onset(data: Data, slowdown: Finding) -> tuple[float, float] | None:
    """Between the times of the first slow point and the one before, if those are on the wall clock."""
    log = data.derived(logs_by_run)[slowdown.run]
    curve = log.main_curve
    if curve is None or not isinstance(slowdown.evidence, SourceLine):
        return None
    point = int(np.searchsorted(curve.line, log.line_at(slowdown.evidence)))
    start, end = curve.time_s[[max(0, point - 1), min(point, len(curve) - 1)]]
    return (float(start), float(end)) if has_a_date(start) and has_a_date(end) else None


def _placements(verdict: Verdict) -> Iterator[Fact]:
    for log in verdict.endings:
        # A launcher such as srun numbers its tasks, which need not be the ranks. torchrun's summary has the ranks.
        certain = [fault for fault in log.faults if fault.local_rank is not None or not fault.from_launcher]
        places = {(fault.host, fault.rank) for fault in certain if fault.host and fault.rank is not None}
        for host, rank in sorted(places):
            yield Fact(Happening.RAN_ON, log.run, host, rank)


def progress(data: Data) -> Iterator[Progress]:
    """The run that best speaks for its job comes first: one that ended early, a tracker's, and then the furthest."""
    for run in sorted(data.derived(rows.run_rows), key=_weight, reverse=True):
        duration_s, steps, final_loss = map(_known, (run.duration_s, run.steps, run.final_loss))
        yield Progress(run.run, run.status, run.ending, duration_s, steps, final_loss, run.loss_trend)


def _weight(run: rows.RunRow) -> tuple[bool, bool, float, float]:
    # What the general reader makes of a console is less sure than what the job gave its tracker.
    is_trackers = run.format in TRACKERS and not isnan(run.final_loss)
    steps, final_loss = (-inf if isnan(number) else number for number in (run.steps, run.final_loss))
    return run.ending is not None, is_trackers, steps, final_loss


def _known(number: float) -> float | None:
    return None if isnan(number) else number

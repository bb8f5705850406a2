"""`crash`: why the job died."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from parsers.core.model.findings import Finding, Severity, SourceLine
from parsers.core.sources.file_names import rank_in_name
from parsers.core.words import counted
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.endings import Ending
from parsers.training.analysis.logs import Log
from parsers.training.analysis.root_cause import distance_from_cause, is_own_error
from parsers.training.analysis.verdicts import Death, Verdict
from parsers.training.findings.diagnoses import diagnosis_of
from parsers.training.findings.wording import line_of
from parsers.training.records.faults import GPU_CAUSES, STOPS, Cause, Fault

_NO_ERRORS = (Cause.ERROR_MESSAGE, Cause.PLANNED_STOP)
_NUMBER = re.compile(r"\d+")


def crashes(verdict: Verdict) -> Iterator[Finding]:
    """One job's crashes: the end of each log, earlier attempts that died, and an `info` for what it lived through."""
    yield from _final_deaths(verdict)
    for log, endings in verdict.endings.items():
        for ending in reversed(endings[:-1]):
            if ending.root and ending.root.cause is not Cause.PLANNED_STOP:
                yield _earlier_death(verdict, log, ending, ending.root)
        survived = [fault for ending in endings for fault in ending.survived]
        told = {ending.root.text for ending in endings if ending.root}
        errors = [fault for fault in survived if fault.cause not in _NO_ERRORS and fault.text not in told]
        if errors:
            yield _survived(verdict, log, errors)


def _survived(verdict: Verdict, log: Log, errors: list[Fault]) -> Finding:
    """An `info`, unless a process surely died and only a new one can have gone on."""
    fault = min(errors, key=distance_from_cause)
    is_before_first_step = log.main_curve is not None and fault.line < log.main_curve.line[0]
    has_no_steps = not any(other.main_curve for other in verdict.endings)
    ended_a_launch = has_no_steps or (is_before_first_step and fault.cause in GPU_CAUSES)
    if ended_a_launch and not fault.may_be_handled and not verdict.root:
        advice = f"A process died of it, and the output goes on. {diagnosis_of(fault).advice}"
        finding = _finding("warning", verdict, Death(log, fault), errors, advice)
        return replace(finding, title=f"An earlier attempt: {finding.title}", likeness=f"earlier {finding.likeness}")
    went_on = "Training went on after it." if log.main_curve else "The output goes on after it."
    finding = _finding("info", verdict, Death(log, fault), errors, went_on)
    return replace(finding, title=f"Survived: {finding.title}", likeness=f"survived {finding.likeness}")


def _final_deaths(verdict: Verdict) -> Iterator[Finding]:
    """A finding for each log that ends in a fault. The first explains the others, unless they have their own reason."""
    if verdict.root and verdict.root.cause is Cause.PLANNED_STOP:
        return
    root = None
    if silent := verdict.silent_rank:
        root = _silent_rank(verdict, silent)
        yield root
    for death in verdict.deaths:
        finding = _final_death(verdict, death)
        root = root or finding
        has_own_reason = is_own_error(death.fault) and finding.subject != root.subject
        yield finding if finding is root or has_own_reason else finding.explained_by(root)


def _silent_rank(verdict: Verdict, log: Log) -> Finding:
    assert log.main_curve
    rank = rank_in_name(log.run)
    last = len(log.main_curve) - 1
    message = (
        f"Rank {rank} reports no error and ends at {log.main_curve.place(last)}, while the other ranks "
        "waited for one or lost it. So it probably hung or was killed: look at dmesg on its host."
    )
    evidence = line_of(log, log.main_curve, last)
    title = f"Rank {rank} fell silent"
    return Finding("error", log.run, "crash", "silent rank", message, evidence, title=title, rank=rank)


def _final_death(verdict: Verdict, death: Death) -> Finding:
    fatal = verdict.endings[death.log][-1].fatal
    if verdict.declared:
        is_routine = death.fault.cause is Cause.EXIT or death.fault.cause in STOPS or death.fault.may_be_handled
        advice = "Training had ended by then: check that its result was saved."
        if not death.log.main_curve:
            advice = "Training reached its end all the same: check that its result was saved."
        return _finding("info" if is_routine else "warning", verdict, death, fatal, advice)
    was_stopped = verdict.deaths[0].fault.cause in STOPS or death.fault.cause in STOPS
    return _finding("warning" if was_stopped else "error", verdict, death, fatal)


def _earlier_death(verdict: Verdict, log: Log, ending: Ending, root: Fault) -> Finding:
    """An error if the job was resumed. If it began afresh, the fault is only left over in a file that was reused."""
    began_afresh = _begins_afresh(log.main_curve, ending.end_line)
    died_again_without_a_step = verdict.root and not log.main_curve
    is_minor = began_afresh or died_again_without_a_step or ending.declared or root.cause in STOPS
    advice = f"The job was launched again. {diagnosis_of(root).advice}"
    finding = _finding("warning" if is_minor else "error", verdict, Death(log, root), ending.fatal, advice)
    return replace(finding, title=f"An earlier attempt: {finding.title}", likeness=f"earlier {finding.likeness}")


def _begins_afresh(main: Curve | None, line: float) -> bool:
    if not main:
        return False
    first_point = np.searchsorted(main.line, line)
    return bool(first_point < len(main) and main.position[first_point] <= main.position[0])


def _finding(severity: Severity, verdict: Verdict, death: Death, faults: Sequence[Fault], advice: str = "") -> Finding:
    log, fault = death
    if fault.rank is None and len(verdict.endings) > 1:
        fault = replace(fault, rank=rank_in_name(log.run))
    diagnosis = diagnosis_of(fault)
    who = _on_ranks(fault, faults)
    when = _when(verdict, log, fault.line)
    return Finding(
        severity,
        log.run,
        "crash",
        diagnosis.subject,
        message=f'{diagnosis.name}{who} at line {fault.line}{when}: "{diagnosis.quote}" {advice or diagnosis.advice}',
        evidence=SourceLine(log.run, fault.line),
        title=diagnosis.title,
        rank=fault.rank,
        host=fault.host,
        likeness=_NUMBER.sub("0", diagnosis.title) if fault.signal is None else diagnosis.title,
    )


def _on_ranks(fault: Fault, faults: Sequence[Fault]) -> str:
    """` on rank 10 (local 2) on node07 and 2 others`, counting the ranks with the same cause."""
    host = f" on {fault.host}" if fault.host else ""
    if fault.rank is None or fault.cause in STOPS:
        return host
    local = f" (local {fault.local_rank})" if fault.local_rank not in (None, fault.rank) else ""
    alike = [other for other in faults if _is_same_error(other, fault) and not other.from_launcher]
    other_ranks = {other.rank for other in alike if other.line != fault.line} - {None, fault.rank}
    others = f" and {counted(len(other_ranks), 'other')}" if other_ranks else ""
    return f" on rank {fault.rank}{local}{others}{host}"


def _is_same_error(one: Fault, other: Fault) -> bool:
    if one.cause is not other.cause:
        return False
    return one.cause is not Cause.EXCEPTION or _NUMBER.sub("0", one.text) == _NUMBER.sub("0", other.text)


def _when(verdict: Verdict, log: Log, line: int) -> str:
    """`, after step 120`. A log without steps, such as stderr, takes the last one of the job's other logs."""
    if log.main_curve:
        points_before = int(np.searchsorted(log.main_curve.line, line, side="right"))
        return f", after {log.main_curve.place(points_before - 1)}" if points_before else ""
    curves = [other.main_curve for other in verdict.endings if other.main_curve]
    ended_the_job = verdict.root is not None and any(death.fault.line == line for death in verdict.deaths)
    if not curves or not ended_the_job:
        return ""
    furthest = max(curves, key=lambda curve: curve.position[-1])
    return f", after {furthest.place(len(furthest) - 1)}"

"""What can be wrong in a training run. Each rule has a module, and `findings` applies them all."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from parsers.core.model.findings import SEVERITIES, Finding
from parsers.core.sources.file_names import rank_in_name
from parsers.core.tables.data import Data
from parsers.training import limits
from parsers.training.analysis.logs import Log
from parsers.training.analysis.verdicts import all_verdicts
from parsers.training.findings import crashes, non_finite, restarts, skipped_steps, slowdowns, spikes, stalls

_RULES = (
    non_finite.non_finite,
    skipped_steps.skipped_steps,
    spikes.loss_spikes,
    restarts.lost_work,
    restarts.purged_work,
    stalls.stalls,
    slowdowns.slowdowns,
)
_TRAINER_STATE = re.compile(r"trainer_state\.json$")


def findings(data: Data) -> Iterator[Finding]:
    for verdict in data.derived(all_verdicts):
        data.monitor.advance()
        deaths = list(crashes.crashes(verdict))
        yield from _each_run_within_limit(deaths)
        yield from restarts.explained_by_crashes(_incidents(list(verdict.endings)), deaths)


def _incidents(logs: list[Log]) -> Iterator[Finding]:
    """What the curves of one job show. Its logs repeat each other, so the fullest one's finding explains the others'.

    Each checkpoint's trainer_state.json is only a copy of the history so far, and adds no finding.
    """
    first: dict[tuple[str, str], Finding] = {}
    spacing = max((log.main_curve.spacing for log in logs if log.main_curve), default=0)
    for log in sorted(logs, key=lambda log: -len(log.points)):
        rank = rank_in_name(log.run) if len(logs) > 1 else None
        for finding in (replace(found, rank=rank) for found in _findings_of(log)):
            same = (earlier for earlier in first.values() if _are_one_incident(earlier, finding, spacing))
            original = first.setdefault((finding.rule, finding.subject), next(same, finding))
            are_copies = all(_TRAINER_STATE.search(run) for run in (original.run, log.run))
            if original.run == log.run:
                yield finding
            elif not are_copies:
                yield finding.explained_by(original)


def _are_one_incident(one: Finding, other: Finding, spacing: float) -> bool:
    """A job's output and its tracker log at different intervals, so each sees an incident at its own next point."""
    if one.run == other.run or one.rule != other.rule or not (one.subject.isdecimal() and other.subject.isdecimal()):
        return False
    return abs(int(one.subject) - int(other.subject)) <= spacing


def _each_run_within_limit(found: list[Finding]) -> Iterator[Finding]:
    by_run = defaultdict(list)
    for finding in found:
        by_run[finding.run].append(finding)
    for own in by_run.values():
        yield from _within_limit(own)


def _findings_of(log: Log) -> Iterator[Finding]:
    for rule in _RULES:
        worst_first = sorted(rule(log), key=lambda finding: SEVERITIES.index(finding.severity))
        yield from _within_limit(worst_first)


def _within_limit(found: list[Finding]) -> list[Finding]:
    unlisted = len(found) - limits.FINDINGS_PER_RULE
    if unlisted <= 0:
        return found
    *others, last = found[: limits.FINDINGS_PER_RULE]
    return [*others, replace(last, message=f"{last.message} {unlisted:,} more are not listed.")]

"""What can be wrong in a training run. Each rule has a module, and `findings` applies them all."""

import re
from collections.abc import Iterator
from dataclasses import replace

from parsers.core.model.findings import SEVERITIES, Finding
from parsers.core.tables.data import Data
from parsers.training import limits
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.findings import crashes, non_finite, restarts, score, slowdowns, spikes, stalls

_RULES = (
    crashes.crashes,
    non_finite.non_finite,
    spikes.loss_spikes,
    restarts.lost_work,
    stalls.stalls,
    slowdowns.slowdowns,
)
_TRAINER_STATE = re.compile(r"(?:checkpoint-\d+/)?trainer_state\.json$")


def findings(data: Data) -> Iterator[Finding]:
    # Each checkpoint's trainer_state.json repeats the history so far, and with it every incident.
    # An incident is reported for the longest copy that has it.
    reported_for: dict[tuple[str, str, str], str] = {}
    for log in sorted(all_logs(data), key=_longest_trainer_state_first):
        data.monitor.advance()
        training = _TRAINER_STATE.sub("", log.run)  # the same for all copies
        for finding in _findings_of(log):
            run = reported_for.setdefault((training, finding.rule, finding.subject), log.run)
            if run == log.run:
                yield finding
    yield from score.mlperf_scores(data)


def _longest_trainer_state_first(log: Log) -> int:
    return -len(log.points) if _TRAINER_STATE.search(log.run) else 0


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

"""Every rule on every run."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import isnan

from parsers.core.model.findings import SEVERITIES, Finding, rows_of
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.training import limits
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.analysis.score import Score, scores
from parsers.training.findings.crashes import crashes
from parsers.training.findings.non_finite import non_finite
from parsers.training.findings.restarts import lost_work
from parsers.training.findings.slowdowns import slowdowns
from parsers.training.findings.spikes import loss_spikes
from parsers.training.findings.stalls import stalls

_RULES = (crashes, non_finite, loss_spikes, lost_work, stalls, slowdowns)
_CHECKPOINT_COPY = re.compile(r"(?:checkpoint-\d+/)?trainer_state\.json$")


def findings(data: Data) -> Iterator[Finding]:
    # Each checkpoint's trainer_state.json repeats the history so far, and with it every incident.
    told: dict[tuple[str, str, str], str] = {}
    for log in sorted(all_logs(data), key=lambda log: -len(log.points) if _CHECKPOINT_COPY.search(log.run) else 0):
        data.monitor.advance()
        for finding in _of_run(log):
            if told.setdefault((_CHECKPOINT_COPY.sub("", log.run), finding.rule, finding.subject), log.run) == log.run:
                yield finding
    yield from map(_score, data.derived(scores))


def _of_run(log: Log) -> Iterator[Finding]:
    for rule in _RULES:
        found = sorted(rule(log), key=lambda finding: SEVERITIES.index(finding.severity))
        listed, rest = found[: limits.FINDINGS_PER_RULE], found[limits.FINDINGS_PER_RULE :]
        if rest:
            listed[-1] = replace(listed[-1], message=f"{listed[-1].message} {len(rest):,} more are not listed.")
        yield from listed


def _score(score: Score) -> Finding:
    runs = f"{counted(len(score.seconds), 'run')} of {score.benchmark or 'the benchmark'}"
    dropped = "the fastest and the slowest" if score.dropped == 1 else f"the {score.dropped} fastest and slowest"
    if not isnan(score.score_s):
        message = (
            f"MLPerf score: {score.score_s / 60:.4f} min ({score.score_s:.3f} s), the mean of {runs} without {dropped}."
            + (f" {counted(score.failed, 'run')} failed, and so counted as slowest." if score.failed else "")
        )
    elif score.failed > score.dropped:
        message = f"No MLPerf score: {score.failed} of {runs} did not reach the target, and only {score.dropped} may."
    else:
        message = f"No MLPerf score: {runs} leave none once {dropped} are dropped."
    slowest = max(score.seconds, key=score.seconds.__getitem__)
    evidence = rows_of("training.runs", {"run": slowest})
    return Finding(
        "warning" if score.failed > score.dropped else "info", slowest, "mlperf_score", score.folder, message, evidence
    )

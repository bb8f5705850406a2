"""What training logs tell the overview about their jobs."""

import re
from collections.abc import Iterator
from dataclasses import fields

from parsers.core.model.facts import Fact, Happening, Progress
from parsers.core.model.findings import SourceLine
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.training import rows
from parsers.training.analysis.verdicts import Verdict, all_verdicts

_ABOUT_NAN = re.compile(r"\b(?:nans?|non-finite|not finite)\b", re.IGNORECASE)


def facts(data: Data) -> Iterator[Fact]:
    crashes = {finding.evidence: finding for finding in data.findings() if finding.rule == "crash"}
    for verdict in data.derived(all_verdicts):
        yield from _placements(verdict)
        if not verdict.root:
            continue
        log, fault = verdict.deaths[0]
        if crash := crashes.get(SourceLine(log.run, fault.line)):
            yield Fact(Happening.DIED, log.run, crash.host, crash.rank, crash.key)
            if _ABOUT_NAN.search(fault.text):
                yield Fact(Happening.REFUSED_NAN, log.run, crash.host, crash.rank, crash.key)
    for finding in data.findings():
        if finding.rule == "non_finite" and finding.severity == "error" and not finding.caused_by:
            yield Fact(Happening.DIVERGED, finding.run, finding=finding.key)


def _placements(verdict: Verdict) -> Iterator[Fact]:
    for log in verdict.endings:
        # A launcher such as srun numbers its tasks, which need not be the ranks. torchrun's summary has the ranks.
        certain = [fault for fault in log.faults if fault.local_rank is not None or not fault.from_launcher]
        places = {(fault.host, fault.rank) for fault in certain if fault.host and fault.rank is not None}
        for host, rank in sorted(places):
            yield Fact(Happening.RAN_ON, log.run, host, rank)


def progress(data: Data) -> Iterator[Progress]:
    """The run that best speaks for its job comes first: one that ended early, and then the one that got furthest."""
    runs = data.derived(rows.runs)
    runs = runs.assign(ended_early=runs["ending"].notna())
    runs = runs.sort_values(["ended_early", "steps", "final_loss"], ascending=False, kind="stable")
    for run in rows_in(runs):
        yield Progress(**{field.name: run[field.name] for field in fields(Progress)})

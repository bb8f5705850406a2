"""Joins one job's findings through the facts that its kinds publish. Where facts do not line up, no link is claimed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from parsers.core.model.facts import Fact, Happening
from parsers.core.model.findings import Finding, FindingKey


@dataclass(frozen=True)
class JobFacts:
    facts: Sequence[Fact]
    files_cut_short: frozenset[str]  # whose only damage is their last line

    def finding_of(self, what: Happening) -> FindingKey | None:
        return next((fact.finding for fact in self.facts if fact.what is what), None)


Explanation = Callable[[Finding, JobFacts], Finding]


def host_of_rank(finding: Finding, job: JobFacts) -> Finding:
    """A finding about a rank gets its host from whichever file names it, unless they disagree."""
    if finding.rank is None or finding.host:
        return finding
    hosts = defaultdict(set)
    for fact in job.facts:
        if fact.what is Happening.RAN_ON:
            hosts[fact.rank].add(fact.host)
    own = hosts[finding.rank]
    return replace(finding, host=own.pop()) if len(own) == 1 else finding


def cut_by_death(finding: Finding, job: JobFacts) -> Finding:
    """A job that is killed leaves its last line unfinished."""
    if finding.rule != "damaged_file" or finding.subject not in job.files_cut_short:
        return finding
    return replace(finding, caused_by=job.finding_of(Happening.DIED))


def stopped_for_nan(finding: Finding, job: JobFacts) -> Finding:
    """An exception that reports a NaN is the effect of a loss that had become NaN."""
    if finding.key != job.finding_of(Happening.REFUSED_NAN):
        return finding
    return replace(finding, caused_by=job.finding_of(Happening.DIVERGED))


EXPLANATIONS: tuple[Explanation, ...] = (host_of_rank, cut_by_death, stopped_for_nan)


def explained(finding: Finding, job: JobFacts) -> Finding:
    for explanation in EXPLANATIONS:
        finding = explanation(finding, job)
    return finding

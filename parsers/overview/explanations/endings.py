"""How a job's last findings follow from each other."""

from dataclasses import replace

from parsers.core.model.facts import Happening
from parsers.core.model.findings import Finding
from parsers.overview.explanations.job_facts import JobFacts


def host_of_rank(finding: Finding, job: JobFacts) -> Finding:
    """A finding about a rank gets its host from whichever file names it."""
    if finding.rank is None or finding.host:
        return finding
    return replace(finding, host=next((fact.host for fact in job.placements(finding.rank)), None))


def cut_by_death(finding: Finding, job: JobFacts) -> Finding:
    """A job that is killed leaves its last line unfinished."""
    if finding.rule != "damaged_file" or finding.subject not in job.files_cut_short:
        return finding
    return replace(finding, caused_by=job.finding_of(Happening.DIED))


def stopped_for_nan(finding: Finding, job: JobFacts) -> Finding:
    """An exception that reports a NaN is the effect of a loss that had become NaN."""
    if not job.told_by(finding, Happening.REFUSED_NAN):
        return finding
    return replace(finding, caused_by=job.finding_of(Happening.DIVERGED))


def hung_earlier(finding: Finding, job: JobFacts) -> Finding:
    """A hang that the job has left behind is part of that crash, and no worse."""
    outlived = job.all(Happening.OUTLIVED_A_TIMEOUT)
    if not outlived or not job.told_by(finding, Happening.HUNG):
        return finding
    return replace(finding, caused_by=outlived[-1].finding, severity=outlived[-1].severity or finding.severity)


def died_of_a_hang(finding: Finding, job: JobFacts) -> Finding:
    """A timeout, a lost connection or a stop follows from the hang. So does any death of calls that differ."""
    if job.all(Happening.OUTLIVED_A_TIMEOUT):
        return finding
    if job.told_by(finding, Happening.DIED) and job.all(Happening.MISMATCHED):
        return replace(finding, caused_by=job.finding_of(Happening.MISMATCHED))
    if job.told_by(finding, Happening.GAVE_UP):
        return replace(finding, caused_by=job.finding_of(Happening.HUNG))
    return finding


def hung_on_a_death(finding: Finding, job: JobFacts) -> Finding:
    """The others waited for the rank that had died of an error of its own."""
    if not job.told_by(finding, Happening.HUNG) or job.all(Happening.MISMATCHED):
        return finding
    for death in job.all(Happening.DIED):
        # A crash speaks for all the ranks that died alike.
        is_a_culprit = any(hang.rank == death.rank for hang in job.all(Happening.HUNG))
        may_be_that_rank = None in (death.rank, finding.rank) or is_a_culprit
        if may_be_that_rank and not job.told_by(death.finding, Happening.GAVE_UP):
            return replace(finding, caused_by=death.finding)
    return finding

"""What a host or a GPU did to the job. These join on host and GPU, and use the time as a check."""

from collections.abc import Iterable
from dataclasses import replace

from parsers.core.hosts import is_named_after, same_host
from parsers.core.model.facts import Fact, Happening
from parsers.core.model.findings import Finding
from parsers.core.readers.wall_clock import seconds_between
from parsers.overview.explanations.job_facts import JobFacts

_SHORTLY_BEFORE_S = 300  # a GPU's fault before the job's first error; a driver can take minutes to give up
_KILL_TO_REPORT_S = 120  # a large process takes long to end, and its launcher waits for the other ranks
_CLOCK_SKEW_S = 60
_FURTHEST_ZONE_S = 14 * 3600  # traces are in UTC, and nvidia-smi in local time


def died_of_its_gpu(finding: Finding, job: JobFacts) -> Finding:
    """It takes the host, the address and the time. A hang without a culprit may be any of its ranks' GPU."""
    death, hang = job.told_by(finding, Happening.DIED), job.told_by(finding, Happening.HUNG)
    if not (death or hang) or job.told_by(finding, Happening.MISMATCHED):
        return finding
    may_be_any_rank = finding.rank is None or job.told_by(finding, Happening.GAVE_UP)
    places = job.all(Happening.RAN_ON) if may_be_any_rank else job.placements(finding.rank)
    moments = [fact.wall_s for fact in (death, *job.all(Happening.HUNG)) if fact and fact.wall_s]
    for fault in job.all(Happening.GPU_FAILED):
        is_its_gpu = any(_is_on(fault, place.host) and fault.bus_id in (None, place.bus_id) for place in places)
        if is_its_gpu and any(_is_within(fault, moment, _SHORTLY_BEFORE_S) for moment in moments):
            return replace(finding, caused_by=fault.finding)
    return finding


def killed_for_memory(finding: Finding, job: JobFacts) -> Finding:
    """It takes the process's id or, since that differs within a container, the host and the time."""
    death = job.told_by(finding, Happening.KILLED)
    if death is None:
        return finding
    for kill in job.all(Happening.OOM_KILLED):
        is_elsewhere = kill.host and finding.host and not same_host(kill.host, finding.host)
        is_in_time = death.wall_s is not None and _is_within(kill, death.wall_s, _KILL_TO_REPORT_S)
        may_be_in_time = is_in_time or not (death.wall_s and kill.wall_s)
        is_that_process = kill.pid == death.pid and may_be_in_time and not is_elsewhere
        if is_that_process or (is_in_time and _is_on(kill, finding.host)):
            return replace(finding, caused_by=kill.finding)
    return finding


def slowed_by_throttling(finding: Finding, job: JobFacts) -> Finding:
    """A rank's slower kernels take its own GPU. Slower steps take any GPU of the job, and the same onset."""
    causes: Iterable[Fact] = ()
    throttled = job.all(Happening.THROTTLED)
    if slow := job.told_by(finding, Happening.COMPUTED_SLOWLY):
        causes = (fact for fact in throttled if _is_its_gpu(fact, slow, job) and _may_overlap(fact, slow))
    elif (slow := job.told_by(finding, Happening.SLOWED_DOWN)) and slow.wall_s:
        of_the_job = [fact for fact in throttled if _may_be_of_the_job(fact, job)]
        causes = (fact for fact in of_the_job if _is_within(fact, slow.wall_s, _SHORTLY_BEFORE_S))
    return replace(finding, caused_by=next((fact.finding for fact in causes), None))


def slow_over_sockets(finding: Finding, job: JobFacts) -> Finding:
    if not job.told_by(finding, Happening.LOW_BANDWIDTH):
        return finding
    return replace(finding, caused_by=job.finding_of(Happening.USED_SOCKETS))


def _is_on(fact: Fact, host: str | None) -> bool:
    """A log whose lines name no host may be named after one."""
    if host is None:
        return False
    return same_host(fact.host, host) if fact.host else is_named_after(fact.run, host)


def _is_within(fact: Fact, span: tuple[float, float], before_s: float) -> bool:
    """Whether it began within the span, or shortly before."""
    if fact.wall_s is None:
        return False
    start, end = span
    return seconds_between(start, fact.wall_s[0]) >= -before_s and seconds_between(end, fact.wall_s[0]) <= _CLOCK_SKEW_S


def _may_be_of_the_job(fact: Fact, job: JobFacts) -> bool:
    return not fact.host or not job.hosts or any(_is_on(fact, host) for host in job.hosts)


def _is_its_gpu(throttled: Fact, slow: Fact, job: JobFacts) -> bool:
    """A trace has a GPU's index, and NCCL's lines its address, which is surer."""
    places = job.placements(slow.rank)
    is_the_only_host = not throttled.host and len(job.hosts) <= 1
    if not (is_the_only_host or any(_is_on(throttled, place.host) for place in places)):
        return False
    addresses = {place.bus_id for place in places if place.bus_id}
    if addresses and throttled.bus_id:
        return throttled.bus_id in addresses
    return slow.device is not None and throttled.device == slow.device


def _may_overlap(one: Fact, other: Fact) -> bool:
    if not (one.wall_s and other.wall_s):
        return True
    gaps = seconds_between(one.wall_s[1], other.wall_s[0]), seconds_between(other.wall_s[1], one.wall_s[0])
    return max(gaps) <= _FURTHEST_ZONE_S

"""What a hang tells the overview about its job."""

from collections.abc import Iterator

from parsers.core.model.facts import Fact, Happening
from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.hangs.analysis.cases import Case, all_cases
from parsers.hangs.analysis.model import Job
from parsers.hangs.analysis.verdict import MISMATCHES, Deed, Doubt
from parsers.hangs.records.signs import KILLED


def facts(data: Data) -> Iterator[Fact]:
    cases = data.derived(all_cases)
    for run, case in cases.items():
        for rank in case.job.ranks.values():
            if rank.host:
                yield Fact(Happening.RAN_ON, run, rank.host, rank.number, bus_id=rank.bus_id, pid=rank.pid)
    for finding in data.own_findings():
        if finding.rule == "hang":
            yield from _of_a_hang(cases[finding.run], finding)
        else:
            yield Fact(Happening.USED_SOCKETS, finding.run, finding=finding.key)


def _of_a_hang(case: Case, finding: Finding) -> Iterator[Fact]:
    assert case.verdict
    culprit = next((each for each in case.verdict.culprits if each.rank == finding.rank), None)
    about = (finding.run, finding.host, finding.rank, finding.key)
    yield Fact(Happening.HUNG, *about, wall_s=_when_it_stopped(case.job))
    if case.verdict.doubt is Doubt.TIE or (culprit and culprit.deed in MISMATCHES):
        yield Fact(Happening.MISMATCHED, *about)
    sign = culprit.sign if culprit and culprit.deed is Deed.DIED else None
    if sign and sign.exit_code == KILLED:
        yield Fact(Happening.KILLED, *about, pid=sign.pid, wall_s=(sign.wall_s, sign.wall_s) if sign.wall_s else None)


def _when_it_stopped(job: Job) -> tuple[float, float] | None:
    """A timeout is logged a whole timeout after its call began."""
    times = [sign.wall_s - sign.timeout_s for sign in job.timeouts if sign.wall_s and sign.timeout_s]
    times += [error["wall_s"] for error in job.link_errors if error["wall_s"]]
    return (min(times), min(times)) if times else None

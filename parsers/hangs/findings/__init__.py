"""`hang` and `slow_transport`."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.hangs.analysis.cases import all_cases
from parsers.hangs.findings.culprits import culprit_finding
from parsers.hangs.findings.transport import slow_transport
from parsers.hangs.findings.undecided import undecided_finding


def findings(data: Data) -> Iterator[Finding]:
    for case in data.derived(all_cases).values():
        if case.verdict and case.verdict.doubt:
            yield undecided_finding(case, case.verdict)
        elif case.verdict:
            yield from (culprit_finding(case, culprit) for culprit in case.verdict.culprits)
        yield from slow_transport(case.job)

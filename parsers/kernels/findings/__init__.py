"""What can be wrong in kernel traces, in words."""

from collections import defaultdict
from collections.abc import Iterator

from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.kernels.findings.coverage import hidden_kernels, missing_ranks, unmatched_ranks
from parsers.kernels.findings.exposed_comm import exposed_comm
from parsers.kernels.findings.gpu_idle import gpu_idle
from parsers.kernels.findings.slow_kernel import slow_kernel
from parsers.kernels.findings.straggler import straggler

_RULES = (straggler, gpu_idle, exposed_comm, slow_kernel, unmatched_ranks, missing_ranks, hidden_kernels)
_MOST_SUBJECTS = 3  # of one rule in one run, after which only warnings are added: a job may have many process groups


def findings(data: Data) -> Iterator[Finding]:
    """Warnings first, causes before their effects, then by the time to gain.

    A run has each subject once, however many windows show it.
    """
    found = [finding for rule in _RULES for finding in rule(data)]
    found.sort(key=lambda finding: (finding.severity == "info", bool(finding.caused_by), -finding.gain_ms))
    subjects: dict[tuple[str, str], set[str]] = defaultdict(set)
    for finding in found:
        reported = subjects[finding.run, finding.rule]
        is_repeat = finding.subject in reported
        is_one_too_many = finding.severity == "info" and len(reported) >= _MOST_SUBJECTS
        if not is_repeat and not is_one_too_many:
            reported.add(finding.subject)
            yield finding

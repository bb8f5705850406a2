"""Joins one job's findings through the facts that its kinds publish. Where facts do not line up, no link is claimed."""

from collections.abc import Callable

from parsers.core.model.findings import Finding
from parsers.overview.explanations import endings, hardware
from parsers.overview.explanations.job_facts import JobFacts

Explanation = Callable[[Finding, JobFacts], Finding]

# A finding that has a cause is left alone by those that follow, so the nearer cause comes first.
EXPLANATIONS: tuple[Explanation, ...] = (
    endings.cut_by_death,
    endings.stopped_for_nan,
    endings.hung_earlier,
    endings.died_of_a_hang,
    endings.hung_on_a_death,
    hardware.killed_for_memory,
    hardware.died_of_its_gpu,
    hardware.slowed_by_throttling,
    hardware.slow_over_sockets,
)


def explained(finding: Finding, job: JobFacts) -> Finding:
    finding = endings.host_of_rank(finding, job)
    for explanation in EXPLANATIONS:
        if finding.caused_by is None:
            finding = explanation(finding, job)
    return finding

"""What benchmarks tell the overview about their jobs."""

from collections.abc import Iterator

from parsers.core.model.facts import Fact, Happening
from parsers.core.tables.data import Data


def facts(data: Data) -> Iterator[Fact]:
    for finding in data.own_findings():
        if finding.rule == "slow_link":
            yield Fact(Happening.LOW_BANDWIDTH, finding.run, finding=finding.key)

from collections.abc import Sequence
from typing import NamedTuple

from parsers.core.model.facts import Fact
from parsers.core.model.findings import Finding
from parsers.core.readers.wall_clock import has_a_date


class Found(NamedTuple):
    finding: Finding
    facts: Sequence[Fact] = ()


def span(since_s: float | None, until_s: float | None) -> tuple[float, float] | None:
    return (since_s, until_s) if since_s and until_s and has_a_date(since_s) and has_a_date(until_s) else None

"""`gpu_fault`, `gpu_throttled` and `host_oom`. Each finding comes with the facts that it gives the overview."""

from collections.abc import Iterator

from parsers.core.model.facts import Fact
from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.gpus.findings import events, readings, throttling
from parsers.gpus.findings.found import Found


def findings(data: Data) -> Iterator[Finding]:
    return (found.finding for found in data.derived(_all_found))


def facts(data: Data) -> Iterator[Fact]:
    return (fact for found in data.derived(_all_found) for fact in found.facts)


def _all_found(data: Data) -> list[Found]:
    rules = (events.driver_faults, events.oom_kills, readings.faulty_readings, throttling.throttled, throttling.hot)
    return [found for rule in rules for found in rule(data)]

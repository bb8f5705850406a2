"""What can be wrong in benchmarks of matrix products, collectives and serving, and in a server's log."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.throughput.findings import benchmarks, server, serving
from parsers.throughput.records import RESULTS, SERVER_LINES


def findings(data: Data) -> Iterator[Finding]:
    yield from benchmarks.findings(data)
    if data.count(RESULTS):
        yield from serving.findings(data)
    if data.count(SERVER_LINES):
        yield from server.findings(data)

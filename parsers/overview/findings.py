"""The findings of every kind, and those about the files themselves."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from parsers.core.loading.results import FileResult, damage_message
from parsers.core.model.findings import SEVERITIES, Finding, rows_of
from parsers.core.model.registry import kind_named
from parsers.core.tables.data import OverviewData


class KindFinding(NamedTuple):
    kind: str | None  # None for a file that failed before any kind knew it
    finding: Finding


def all_findings(data: OverviewData) -> list[KindFinding]:
    """Worst first; within a severity, in the order that each kind gives."""
    found = [KindFinding(own.kind.name, finding) for own in data.kinds for finding in own.findings()]
    found += _damaged_files(data.results)
    return sorted(found, key=lambda each: SEVERITIES.index(each.finding.severity))


def _damaged_files(results: Iterable[FileResult]) -> Iterator[KindFinding]:
    """One finding for each file, however many kinds it feeds."""
    damaged = {result.source.name: result for result in results if result.damaged}
    for path, result in damaged.items():
        run = kind_named(result.kind).run_of(path) if result.kind else path
        evidence = rows_of("overview.problems", path=path)
        title = "A file was read in part" if result.status == "partial" else "A file could not be read"
        finding = Finding("warning", run, "damaged_file", path, damage_message(result), evidence, title=title)
        yield KindFinding(result.kind, finding)

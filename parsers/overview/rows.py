"""The overview's rows."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.loading.results import FileResult, damage_message
from parsers.core.model.findings import SEVERITIES, Finding, rows_of
from parsers.core.model.registry import kind_named
from parsers.core.tables.data import OverviewData


def findings(data: OverviewData) -> pd.DataFrame:
    """Worst first; within a severity, in the order that each kind gives."""
    found: list[tuple[str | None, Finding]] = [(own.kind.name, f) for own in data.kinds for f in own.findings()]
    found += _damage(data.results)
    found.sort(key=lambda pair: SEVERITIES.index(pair[1].severity))
    return pd.DataFrame(
        [(f.severity, kind, f.run, f.rule, f.subject, f.message, f.evidence) for kind, f in found],
        columns=["severity", "kind", "run", "rule", "subject", "message", "evidence"],
    )


def _damage(results: tuple[FileResult, ...]) -> Iterator[tuple[str | None, Finding]]:
    damaged = {result.source.name: result for result in results if result.status in ("partial", "failed")}
    for path, result in damaged.items():
        run = kind_named(result.kind).run_of(path) if result.kind else path
        evidence = rows_of("overview.problems", path=path)
        yield result.kind, Finding("warning", run, "damaged_file", path, damage_message(result), evidence)


def files(data: OverviewData) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (p.source.name, p.kind, p.format, _size(p), p.records, p.skipped, p.status, p.detail or None)
            for p in data.results
        ],
        columns=["path", "kind", "format", "bytes", "records", "skipped", "status", "detail"],
    )


def _size(result: FileResult) -> int | None:
    return result.source.identity.size if any(result.source.identity) else None


def problems(data: OverviewData) -> pd.DataFrame:
    # Damage to a file that feeds two kinds is in both of its parts.
    rows = {
        (result.source.name, p.line, p.problem, p.text or None): None
        for result in data.results
        for p in result.problems
    }
    return pd.DataFrame(list(rows), columns=["path", "line", "problem", "text"])

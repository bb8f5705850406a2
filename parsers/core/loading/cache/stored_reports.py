"""What the cache keeps of a report, apart from its tables."""

import os
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import pyarrow as pa

from parsers.core.loading.results import FileResult, Status
from parsers.core.loading.tasks import TaskReport
from parsers.core.readers.batch import Problem, Standing
from parsers.core.sources.source import Source

_COPIED_FIELDS = (
    "status",
    "kind",
    "format",
    "detail",
    "records",
    "skipped",
    "problems",
    "deferred",
    "may_be_a_log",
    "by_companion",
    "standing",
)


class _StoredResult(msgspec.Struct, array_like=True):
    name: str
    member: bytes | None  # its name need not be UTF-8
    size: int
    tables: list[str]
    status: Status
    kind: str | None
    format: str | None
    detail: str
    records: int | None
    skipped: int | None
    problems: tuple[Problem, ...]
    deferred: bool
    may_be_a_log: bool
    by_companion: bool
    standing: Standing


class StoredReport(msgspec.Struct, array_like=True):
    results: list[_StoredResult]
    read_as_lines: bool

    @classmethod
    def of(cls, report: TaskReport) -> "StoredReport":
        return cls([_stored(result) for result in report.results], report.read_as_lines)

    def restored(self, source: Source, tables: Iterator[pa.Table]) -> TaskReport:
        """`tables` are in the order of `tables_in`."""
        results = [_restored(stored, source, tables) for stored in self.results]
        return TaskReport(results, read_as_lines=self.read_as_lines)


def tables_in(report: TaskReport) -> dict[str, pa.Table]:
    numbered = enumerate(report.results)
    return {f"{number}/{name}": table for number, result in numbered for name, table in result.tables.items()}


def _stored(result: FileResult) -> _StoredResult:
    source = result.source
    member = None if source.member is None else os.fsencode(source.member)
    copied = {field: getattr(result, field) for field in _COPIED_FIELDS}
    return _StoredResult(source.name, member, source.identity.size, list(result.tables), **copied)


def _restored(stored: _StoredResult, source: Source, tables: Iterator[pa.Table]) -> FileResult:
    """Makes a result again, taking its tables from the front of `tables`."""
    if stored.member is not None:
        identity = source.identity._replace(size=stored.size)
        source = replace(source, name=stored.name, identity=identity, named=False, member=os.fsdecode(stored.member))
    own_tables = {name: next(tables) for name in stored.tables}
    copied = {field: getattr(stored, field) for field in _COPIED_FIELDS}
    return FileResult(source, tables=own_tables, lasting=True, **copied)

"""What one kind made of one file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.readers.base import Reader, TextReader
from parsers.core.readers.batch import Batch, Problem, Standing
from parsers.core.readers.table_builder import TableBuilder
from parsers.core.sources.source import Source
from parsers.core.words import counted

Status = Literal["ok", "partial", "skipped", "unrecognised", "failed"]
CUT_LINE = "the last line is cut short, and was left out. Is the file still being written?"
_OUTCOME = attrgetter("status", "kind", "format", "detail", "records", "problems", "unfinished", "standing")


@dataclass(frozen=True, eq=False)
class FileResult:
    """One row of overview.files: what one kind made of one file, or why none did."""

    source: Source
    status: Status
    kind: str | None = None
    format: str | None = None
    detail: str = ""
    records: int | None = None
    skipped: int | None = None
    problems: tuple[Problem, ...] = ()
    tables: dict[str, pa.Table] = field(default_factory=dict)
    deferred: bool = False  # listed, and read in full when its kind is asked for
    unfinished: bool = False  # still being read
    may_be_a_log: bool = False  # though it was skipped
    by_companion: bool = False  # no format of its own was found, only what any job prints
    standing: Standing = Standing.OWN
    lasting: bool = False  # it holds while the source's identity does, so what follows from it may be cached

    @property
    def damaged(self) -> bool:
        return self.status in ("partial", "failed")

    @property
    def ends_within_a_line(self) -> bool:
        """Whether its only damage is a last line that is cut short."""
        return bool(self.problems) and all(problem.problem == CUT_LINE for problem in self.problems)

    @property
    def is_awaited(self) -> bool:
        return self.unfinished and self.kind is None

    @property
    def readable(self) -> bool:
        return self.status in ("ok", "partial") or self.deferred

    def adds_nothing_to(self, earlier: "FileResult") -> bool:
        """Whether the file has at most grown, by lines that are nothing to this kind."""
        if self is earlier:
            return True
        if self.source.name != earlier.source.name or not self.source.grew_from(earlier.source):
            return False
        if _OUTCOME(self) != _OUTCOME(earlier):
            return False
        has_same_tables = self.tables.keys() == earlier.tables.keys()
        return has_same_tables and all(_are_same(table, earlier.tables[name]) for name, table in self.tables.items())


def _are_same(one: pa.Table, other: pa.Table) -> bool:
    """To Arrow, a NaN differs from itself, so floats are compared by their bits."""
    if one.shape != other.shape:
        return False
    for columns in zip(one.columns, other.columns, strict=True):
        first, second = (column.combine_chunks() for column in columns)
        if pa.types.is_floating(first.type):
            bits = pa.binary(first.type.byte_width)
            first, second = first.view(bits), second.view(bits)
        if not first.equals(second):
            return False
    return True


def skipped(source: Source, reason: str, may_be_a_log: bool = False) -> FileResult:
    return FileResult(source, "skipped", detail=reason, may_be_a_log=may_be_a_log)


def awaited(source: Source) -> FileResult:
    return FileResult(source, "skipped", detail="not read yet", unfinished=True)


def unrecognised(source: Source, detail: str) -> FileResult:
    return FileResult(source, "unrecognised", detail=detail)


def failure(source: Source, cause: str, reader: type[Reader] | None = None) -> FileResult:
    kind, format = (reader.kind(), reader.format) if reader else (None, None)
    return FileResult(source, "failed", kind, format, cause, problems=(Problem(None, cause),))


def damage_message(result: FileResult) -> str:
    """What to tell the user about a file that is partial or has failed."""
    name = result.source.name
    if result.status == "partial":
        read = counted(result.records or 0, "record")
        left_out = f", {result.skipped:,} skipped" if result.skipped else ""
        return f"{name} is partial ({read} read{left_out}): {result.detail}"
    if result.skipped:
        unreadable = counted(result.skipped, f"unreadable {result.format} record")
        return f"{name} has {unreadable}: {result.detail}"
    return f"{name} was not read: {result.detail}"


def result_of_readers(source: Source, readings: Sequence[tuple[type[Reader], Batch]], damage: Batch) -> FileResult:
    """Merges what the readers of one kind found with the damage to the file as a whole."""
    readers = [reader for reader, _ in readings]
    batches = [batch for _, batch in readings]
    problems = _problems_of([*batches, damage])
    records = sum(batch.records for batch in batches)
    deferred = any(batch.deferred for batch in batches)
    details = [batch.detail for batch in batches if batch.detail]
    with_records = [(reader, batch) for reader, batch in readings if batch.records] or readings

    status: Status = "ok"
    if deferred:
        status = "skipped"
    elif problems:
        status = "partial" if records else "failed"
        main = damage.problems[-1] if damage.problems else problems[0]  # a broken file explains its broken lines
        details.insert(0, f"line {main.line}: {main.problem}" if main.line else main.problem)

    return FileResult(
        source,
        status,
        kind=readers[0].kind(),
        format=_format_of(readers, with_records),
        detail="; ".join(details),
        records=records,
        skipped=sum(batch.skipped for batch in batches),
        problems=tuple(problems),
        tables=_tables_of(batches),
        deferred=deferred,
        by_companion=not _main_readers(readers),
        standing=max(batch.standing for _, batch in with_records),
    )


def _problems_of(batches: list[Batch]) -> list[Problem]:
    """Each problem once, in the order of the lines. Those without a line come last."""
    distinct = dict.fromkeys(problem for batch in batches for problem in batch.problems)
    problems = sorted(distinct, key=lambda problem: problem.line or inf)
    if unlisted := sum(batch.unlisted_problems for batch in batches):
        problems.append(Problem(None, f"and {unlisted:,} more problems, which are not listed"))
    return problems


def _format_of(readers: list[type[Reader]], with_records: Sequence[tuple[type[Reader], Batch]]) -> str:
    """The formats that were found. Companions are named only where they stand alone."""
    named = _main_readers(readers) or [reader for reader, _ in with_records]
    return " + ".join(reader.format for reader in named)


def _main_readers(readers: list[type[Reader]]) -> list[type[Reader]]:
    return [reader for reader in readers if not (issubclass(reader, TextReader) and reader.companion)]


def _tables_of(batches: list[Batch]) -> dict[str, pa.Table]:
    pieces = defaultdict(list)
    for batch in batches:
        for name, table in batch.tables().items():
            pieces[name].append(table)
    return {name: _in_line_order(tables) for name, tables in pieces.items()}


def _in_line_order(tables: list[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    builder = TableBuilder()
    for table in tables:
        builder.add(table)
    joined = builder.table()
    if "line" not in joined.column_names:
        return joined
    return joined.take(pc.sort_indices(joined["line"]))

"""What came of reading one source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.readers.base import Reader, TextReader
from parsers.core.readers.batch import Batch, Problem
from parsers.core.readers.records import TableBuilder
from parsers.core.sources.source import Source
from parsers.core.words import counted

Status = Literal["ok", "partial", "skipped", "unrecognised", "failed"]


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

    @property
    def damaged(self) -> bool:
        return self.status in ("partial", "failed")

    @property
    def readable(self) -> bool:
        return self.status in ("ok", "partial") or self.deferred


def failure(source: Source, cause: str, reader: type[Reader] | None = None) -> FileResult:
    kind, format = (reader.kind(), reader.format) if reader else (None, None)
    return FileResult(source, "failed", kind, format, cause, problems=(Problem(None, cause),))


def damage_message(result: FileResult) -> str:
    """What to tell the user about a file that is partial or has failed."""
    name = result.source.name
    if result.status == "partial":
        read = counted(result.records or 0, "record")
        skipped = f", {result.skipped:,} skipped" if result.skipped else ""
        return f"{name} is partial ({read} read{skipped}): {result.detail}"
    if result.skipped:
        unreadable = counted(result.skipped, f"unreadable {result.format} record")
        return f"{name} has {unreadable}: {result.detail}"
    return f"{name} was not read: {result.detail}"


def result_of_readers(source: Source, readings: Sequence[tuple[type[Reader], Batch]], damage: Batch) -> FileResult:
    """Merges what the readers of one kind found with the damage to the file as a whole."""
    batches = [batch for _, batch in readings]
    problems = sorted(
        dict.fromkeys(problem for batch in (*batches, damage) for problem in batch.problems),
        key=lambda problem: problem.line or 1 << 62,
    )
    details = [batch.detail for batch in batches if batch.detail]
    if unlisted := sum(batch.unlisted_problems for batch in (*batches, damage)):
        problems.append(Problem(None, f"and {unlisted:,} more problems, which are not listed"))
    records, skipped = sum(batch.records for batch in batches), sum(batch.skipped for batch in batches)
    deferred = any(batch.deferred for batch in batches)
    tables = _merged([batch.tables() for batch in batches])
    status: Status = "skipped" if deferred else "ok"
    if problems and not deferred:
        status = "partial" if records else "failed"
        first = damage.problems[-1] if damage.problems else problems[0]  # a broken file explains its broken lines
        details.insert(0, f"line {first.line}: {first.problem}" if first.line else first.problem)
    main = [reader for reader, _ in readings if not (issubclass(reader, TextReader) and reader.companion)]
    format = " + ".join(reader.format for reader in main or [readings[0][0]])
    kind, detail = readings[0][0].kind(), "; ".join(details)
    return FileResult(source, status, kind, format, detail, records, skipped, tuple(problems), tables, deferred)


def _merged(tables_of_readers: list[dict[str, pa.Table]]) -> dict[str, pa.Table]:
    merged = {}
    for name in {name: None for tables in tables_of_readers for name in tables}:
        pieces = [tables[name] for tables in tables_of_readers if name in tables]
        merged[name] = pieces[0] if len(pieces) == 1 else _in_line_order(pieces)
    return merged


def _in_line_order(pieces: list[pa.Table]) -> pa.Table:
    pile = TableBuilder()
    for piece in pieces:
        pile.add(piece)
    table = pile.table()
    return table.take(pc.sort_indices(table["line"])) if "line" in table.column_names else table

"""What a reader puts its records and problems into."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from typing import Any

import pyarrow as pa

from parsers.core import limits
from parsers.core.readers.lines import Lines
from parsers.core.readers.records import RecordType
from parsers.core.readers.table_builder import TableBuilder, narrowed
from parsers.core.secrets import without_secrets

QUOTED_CHARACTERS = 200


@dataclass(frozen=True)
class Problem:
    """A line or region that could not be read as it stands."""

    line: int | None
    problem: str
    text: str = ""


class Standing(IntEnum):
    """What a reader's records are to their file."""

    SUPPORTING = 0  # they only add to what else the job has of that kind, and count for nothing without it
    ROUTINE = 1  # some lines of a launch's output that any healthy job prints, such as nvidia-smi's table
    ALARMING = 2  # some lines of a launch's output that tell of trouble
    OWN = 3  # the file is of that format


class Batch:
    """Everything that one reader has made of one file."""

    def __init__(self) -> None:
        self.records = 0  # as the format's users would count them; a reader adds to it
        self.skipped = 0  # things that look like records and could not be read
        self.problems: list[Problem] = []
        self.unlisted_problems = 0
        self.standing = Standing.OWN
        self.detail = ""  # for overview.files
        self.withheld = ""  # why what was found is only read from a file that the user asks for
        self.deferred = False  # only listed so far, for the reason in `detail`: see ReadJob.thorough
        self.rests_on_other_files = False  # so a FileReader's result is not cached
        self._builders: dict[str, TableBuilder] = defaultdict(TableBuilder)
        self._compact_fields: dict[str, list[str]] = {}
        self._counts: Counter[str] = Counter()

    def add(self, type: RecordType, **columns: Any) -> None:
        """Adds records column by column: see RecordType.table."""
        self.add_table(type, type.table(columns))

    def add_table(self, type: RecordType, table: pa.Table) -> None:
        self._builders[type.name].add(table)
        self._compact_fields[type.name] = type.compact_fields
        self._counts[type.name] += len(table)

    def count(self, type: RecordType) -> int:
        return self._counts[type.name]

    def add_rows(self, type: RecordType, rows: Sequence[Mapping[str, Any]]) -> None:
        """Adds records one by one. A key left out is unknown."""
        if rows:
            names = {name for row in rows for name in row}
            self.add(type, **{name: [row.get(name) for row in rows] for name in names})

    def report(self, line: int | None, problem: str, text: str = "") -> None:
        """Notes damage that cost no record, or an unknown number of them. It makes the file partial."""
        if len(self.problems) < limits.PROBLEMS_LISTED:
            self.problems.append(Problem(line, problem, without_secrets(text[:QUOTED_CHARACTERS])))
        else:
            self.unlisted_problems += 1

    def reject(self, line: int | None, problem: str, text: str = "") -> None:
        """Counts and reports one thing that looks like a record and cannot be read."""
        self.skipped += 1
        self.report(line, problem, text)

    def reject_all(self, lines: Lines, problem: str) -> None:
        still_listable = limits.PROBLEMS_LISTED - len(self.problems)
        listed = list(islice(lines, still_listable))
        for line, text in listed:
            self.reject(line, problem, text)
        unlisted = len(lines) - len(listed)
        self.skipped += unlisted
        self.unlisted_problems += unlisted

    def tables(self) -> dict[str, pa.Table]:
        return {name: narrowed(builder.table(), self._compact_fields[name]) for name, builder in self._builders.items()}

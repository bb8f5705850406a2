"""The simplest way to add a format: a base class for records that are single lines, anywhere among other output."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk, Lines
from parsers.core.readers.prefixes import LONGEST_LEAD, rank_in, with_zeros_for_digits
from parsers.core.readers.records import RecordType

INTERRUPTED = "another record was written into this one, so its end may be missing"


class MalformedError(Exception):
    """Something looks like a record and is not one. The message gives the cause."""


class LineRecord(NamedTuple):
    """The text of one record."""

    line: int
    lead: str  # what stands before it: launchers' prefixes and a logger's heading
    body: str  # from the format's token to the end of the line, or to the next record
    ends_line: bool  # False if another record follows on the same line

    @property
    def rank(self) -> int | None:
        """The rank in the launcher's prefix, if there is one."""
        return rank_in(self.lead)


class RowBuffer:
    """Collects rows one by one, and adds them to a batch as columns when the `with` block ends."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._rows: dict[RecordType, list[tuple[Any, ...]]] = {}

    def add(self, type: RecordType, /, **fields: Any) -> None:
        """Adds one row. A field left out is unknown."""
        row = tuple(fields.pop(name, None) for name in type.schema.names)
        if fields:
            raise KeyError(f"{type.name} has no field {sorted(fields)}")
        self.add_tuples(type, [row])

    def add_tuples(self, type: RecordType, rows: Iterable[tuple[Any, ...]]) -> None:
        """Adds rows that have every field, in the record type's order. This is faster than `add`."""
        self._rows.setdefault(type, []).extend(rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for type, rows in self._rows.items():
            if rows:
                columns = zip(*rows, strict=True)
                self.batch.add(type, **dict(zip(type.schema.names, columns, strict=True)))


class LineReader(TextReader):
    """Reads a format record by record. A subclass needs a `format`, a `signature` and `read_record`.

    This class finds the lines, separates records that ranks wrote onto one line, and counts what was read and what
    was skipped.
    """

    # Where a record's body begins, so it must match only once in a record. By default it is the signature,
    # which must then suit Python's `re` as well as RE2.
    token: ClassVar[re.Pattern[str]]
    # True if only some records count, and `read_record` adds those to `rows.batch.records` itself.
    counts_own_records: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "signature" in vars(cls) and "token" not in vars(cls):
            cls.token = re.compile(cls.signature)

    @abstractmethod
    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        """Adds the record's rows. To have it skipped and listed, raise MalformedError before adding any."""

    def is_closed(self, body: str) -> bool:
        """Whether the text shows that nothing is missing from its end, as a closing brace does.

        Only a closed record is read when its line lacks the newline, or when another record follows on that line.
        The default is the safe answer: `12` may be what is left of `1234`.
        """
        return False

    def read_other(self, line: int, text: str, rows: RowBuffer) -> None:
        """Reads a line that has the signature but not the token, such as a setting."""

    def lines_to_read(self, chunk: Chunk) -> Lines:
        return chunk.lines.matching(self.signature)

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        self.read_each(self.lines_to_read(chunk), batch)
        return False

    def read_each(self, lines: Lines, batch: Batch) -> None:
        with RowBuffer(batch) as rows:
            for line, text in lines:
                records = split_records(text, self.token, line)
                if not records:
                    self.read_other(line, text, rows)
                for record in records:
                    self._read_or_reject(record, rows)

    def is_whole(self, line: str) -> bool:
        records = split_records(line, self.token)
        return bool(records) and self.is_closed(records[-1].body)

    def _read_or_reject(self, record: LineRecord, rows: RowBuffer) -> None:
        try:
            if not record.ends_line and not self.is_closed(record.body):
                raise MalformedError(INTERRUPTED)
            self.read_record(record, rows)
        except MalformedError as error:
            rows.batch.reject(record.line, str(error), record.lead + record.body)
            return
        if not self.counts_own_records:
            rows.batch.records += 1


def split_records(text: str, token: re.Pattern[str], line: int = 0) -> list[LineRecord]:
    """The records on one line. There are several if ranks wrote at the same moment."""
    starts = [found.start() for found in token.finditer(text)]
    if not starts:
        return []
    first_lead = text[max(0, starts[0] - LONGEST_LEAD) : starts[0]]
    lead = first_lead
    records = []
    for start, next_start in pairwise(starts):
        body, next_lead = _split_off_lead(text[start:next_start], like=first_lead)
        records.append(LineRecord(line, lead, body.rstrip(), ends_line=False))
        lead = next_lead
    records.append(LineRecord(line, lead, text[starts[-1] :].rstrip(), ends_line=True))
    return records


def _split_off_lead(text: str, like: str) -> tuple[str, str]:
    """A record's body, and the next record's lead. Leads on one line differ only in their digits."""
    if not with_zeros_for_digits(text).endswith(with_zeros_for_digits(like)):
        return text, ""
    cut = len(text) - len(like)
    return text[:cut], text[cut:]

"""The base of the formats whose records are single lines, anywhere among other output."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar, NamedTuple

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import LONGEST_LEAD, rank_in
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import MalformedError

INTERRUPTED = "another record was written into this one, so its end may be missing"
_AS_ZEROS = str.maketrans("123456789", "0" * 9)


class Piece(NamedTuple):
    """One record's share of a line."""

    lead: str  # launchers' prefixes and a logger's heading
    body: str  # from the format's token on
    last: bool


def pieces(text: str, token: re.Pattern[str]) -> Iterator[Piece]:
    """Ranks that write at once leave several records on a line. Their leads differ only in their digits."""
    starts = [found.start() for found in token.finditer(text)]
    if not starts:
        return
    lead = text[max(0, starts[0] - LONGEST_LEAD) : starts[0]]
    shape = lead.translate(_AS_ZEROS)
    for start, end in pairwise(starts):
        between = text[start:end]
        cut = len(between) - len(shape) if between.translate(_AS_ZEROS).endswith(shape) else len(between)
        yield Piece(lead, between[:cut].rstrip(), last=False)
        lead = between[cut:]
    yield Piece(lead, text[starts[-1] :].rstrip(), last=True)


class LineReader(TextReader):
    token: ClassVar[re.Pattern[str]]  # where a record begins

    @abstractmethod
    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        """Add what the record holds, and count it. Raises MalformedError before adding anything."""

    @abstractmethod
    def is_closed(self, body: str) -> bool:
        """Whether the record's own text proves that nothing is missing from its end."""

    def read_other(self, line: int, text: str, entries: Entries) -> None:
        """A line that has the signature and no record, such as a setting."""

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            for line, text in chunk.lines.matching(self.signature):
                self._read_line(line, text, entries)
        return False

    def is_whole(self, line: str) -> bool:
        return any(piece.last and self.is_closed(piece.body) for piece in pieces(line, self.token))

    def _read_line(self, line: int, text: str, entries: Entries) -> None:
        found = list(pieces(text, self.token))
        if not found:
            self.read_other(line, text, entries)
        for lead, body, last in found:
            try:
                if not (last or self.is_closed(body)):
                    raise MalformedError(INTERRUPTED)
                self.read_record(Place(line, rank_in(lead) or 0), lead, body, entries)
            except MalformedError as error:
                entries.batch.reject(line, str(error), lead + body)

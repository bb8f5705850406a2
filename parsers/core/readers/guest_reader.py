"""A base class for formats that come both as files of their own and within a job's output."""

from abc import abstractmethod
from typing import ClassVar

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.lines import Chunk, Lines

_BLANK = r"^\s*$"


class GuestReader(TextReader):
    """It leaves the file's other lines to other readers, and works out from their share what the file is."""

    companion = True
    least_own_share: ClassVar[float] = 0.8  # of a file's lines, for the file to be of this format
    standing_as_guest = Standing.ROUTINE

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._own_lines = 0
        self._blank_lines = 0
        self.lines_seen = 0

    @abstractmethod
    def read_lines(self, lines: Lines, batch: Batch) -> int:
        """Adds the records, and returns how many lines were of this format, whether they held one or not."""

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        lines = chunk.lines
        own = self.read_lines(lines, batch)
        self._own_lines += own
        self.lines_seen = int(lines.numbers[-1])
        if own:
            self._blank_lines += int(lines.have(_BLANK).sum())
        self._judge_standing(batch)
        return self.reads_numbers and own == len(lines)

    def is_whole(self, line: str) -> bool:
        return True

    def _judge_standing(self, batch: Batch) -> None:
        is_own_file = self._own_lines >= self.least_own_share * (self.lines_seen - self._blank_lines)
        batch.standing = Standing.OWN if is_own_file else self.standing_as_guest

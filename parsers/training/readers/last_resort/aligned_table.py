"""Last resort: columns that spaces or bars hold apart, under a header, as YOLO, fastai and skorch print them."""

import re

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import leading_number
from parsers.core.readers.prefixes import PREFIX, without_prefix
from parsers.training.readers.last_resort.line_ends import LineEnds
from parsers.training.readers.last_resort.roles import LAST_RESORT_TRAITS, POSITION_ROLES, add_row, role_of
from parsers.training.records import names
from parsers.training.records.adding import Origin
from parsers.training.records.base_readers import TrainingTextReader

_NAME = r"[A-Za-z][\w./@()%-]*"
_HEADER = rf"^{PREFIX}[ |│#]*(?i:epoch|step|iter|iteration)(?:[ |│]+{_NAME}){{2,}}[ |│]*$"
_ROW = rf"^{PREFIX}[ |│]*\d[\d./]*[ |│]+(?:-?\d|(?i:nan))"
_HEADER_PATTERN = re.compile(_HEADER)
_BAR = re.compile(r":? +\d{1,3}%[| ].*")  # YOLO's row is the description of a progress bar
_GAP = re.compile(r"[ |│]+")
_WIDE_GAP = re.compile(r" *[|│] *|  +")  # where names hold spaces
_LONGEST_LINE = 1_000
_YOLO_LOSS = "box"  # before version 7, its losses were not called so


class AlignedTable(TrainingTextReader):
    format = "aligned table (last resort)"
    last_resort = True
    signature = _HEADER
    traits = LAST_RESORT_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._header = ""
        self._line_ends = LineEnds()
        self._redrawn: tuple[Origin, dict[str, float]] | None = None  # a bar's row, until the next epoch's

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with RowBuffer(batch) as rows:
            for line, text in chunk.lines.matching(f"{_HEADER}|{_ROW}"):
                if len(text) > _LONGEST_LINE:
                    continue
                if _HEADER_PATTERN.match(text):
                    self._read_header(without_prefix(text))
                elif self._header:
                    self._read_row(line, without_prefix(text), rows)
        return False

    def is_whole(self, line: str) -> bool:
        if len(line) > _LONGEST_LINE:
            return False
        if _BAR.search(line):
            return self._redrawn is not None
        text = without_prefix(line)
        return bool(self._row_of(text)) and self._line_ends.is_usual(self._header, _cells(text, _GAP)[-1])

    def finish(self, batch: Batch) -> None:
        super().finish(batch)
        with RowBuffer(batch) as rows:
            self._add_redrawn(rows)

    def _read_header(self, text: str) -> None:
        words = _cells(text, _GAP)
        if any(map(names.is_loss, words)) or _YOLO_LOSS in words:
            self._header = text

    def _read_row(self, line: int, text: str, rows: RowBuffer) -> None:
        row = self._row_of(_BAR.sub("", text))
        if not row:
            return
        if self._redrawn and _position(self._redrawn[1]) == _position(row) and _BAR.search(text):
            self._redrawn = (self._redrawn[0], row)
            return
        self._add_redrawn(rows)
        if _BAR.search(text):
            self._redrawn = (Origin(line), row)
        else:
            add_row(rows, Origin(line), row)
            self._line_ends.add(self._header, _cells(text, _GAP)[-1])

    def _row_of(self, text: str) -> dict[str, float]:
        """Empty if the line does not have the header's columns, and so is some other output."""
        cells = _cells(text, _GAP)
        for gap in (_GAP, _WIDE_GAP):
            header = _cells(self._header, gap)
            if len(header) == len(cells):
                numbers = zip(header, map(leading_number, cells), strict=True)
                return {name: number for name, number in numbers if number is not None}
        return {}

    def _add_redrawn(self, rows: RowBuffer) -> None:
        if self._redrawn:
            add_row(rows, *self._redrawn)
        self._redrawn = None


def _cells(text: str, gap: re.Pattern[str]) -> list[str]:
    return gap.split(text.strip(" |│#"))


def _position(row: dict[str, float]) -> list[float]:
    return [number for name, number in row.items() if role_of(name) in POSITION_ROLES]

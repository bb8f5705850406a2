"""A base class for the formats that are a header, and then a row for each GPU and poll."""

import re
from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow.compute as pc

from parsers.core.readers.batch import Batch
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.core.readers.prefixes import PREFIX
from parsers.gpus.records.cells import FAILURE, add_samples

MOST_COLUMNS = 400
_CELL = re.compile(r"[^\s,;]+")
_UNITS = ("%", "W", "MHz", "MiB", "]", "Active", '"')


class Layout(NamedTuple):
    """Both are RE2, for a line without its prefix."""

    row: str  # with a named group for each cell that is used
    row_start: str  # a line with this is a row, even if it is damaged


class ColumnReader(GuestReader):
    reads_numbers = True
    header: ClassVar[str]  # RE2, for lines that may be one
    filling: ClassVar[str] = r"^\s*$"  # other lines of the format

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.layout: Layout | None = None
        self._last_row = ""
        self._layouts: dict[str, Layout | None] = {}

    @abstractmethod
    def layout_of(self, header: str) -> Layout | None:
        """None if the line is no header after all."""

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = start = 0
        for position in np.flatnonzero(lines.have(self.header)).tolist():
            layout = self._layout_in(lines.text[position].as_py())
            own += layout is not None
            begins_another_table = lines.text[position].as_py().startswith("timestamp,")
            if (layout or begins_another_table) and layout != self.layout:
                own += self._read_rows(Lines(lines.text[start:position], lines.numbers[start:position]), batch)
                self.layout, start = layout, position
        return own + self._read_rows(Lines(lines.text[start:], lines.numbers[start:]), batch)

    def is_whole(self, line: str) -> bool:
        """A last cell may have lost digits, unless it has its unit or is as long as that of the row before."""
        if not self._last_row or len(_CELL.findall(line)) != len(_CELL.findall(self._last_row)):
            return line.endswith(_UNITS)
        return line.endswith(_UNITS) or len(_CELL.findall(line)[-1]) >= len(_CELL.findall(self._last_row)[-1])

    def _layout_in(self, text: str) -> Layout | None:
        if text not in self._layouts:
            self._layouts = {text: self.layout_of(text)}
        return self._layouts[text]

    def _read_rows(self, lines: Lines, batch: Batch) -> int:
        if self.layout is None or not len(lines):
            return 0
        cells, others = lines.extract(f"^{PREFIX}(?:{self.layout.row})")
        numbers = cells.pop("line")
        if "date" in cells and "time" in cells:
            cells["time"] = pc.binary_join_element_wise(cells["date"], cells["time"], " ")
        rows = lines.where(np.isin(lines.numbers, numbers.to_numpy()))
        if len(rows) == len(numbers) and rows.have(FAILURE).any():
            cells["failure"] = pc.struct_field(pc.extract_regex(rows.text, f"(?P<failure>{FAILURE})"), "failure")
        add_samples(batch, numbers, cells)
        if len(rows):
            self._last_row = rows.text[-1].as_py()
        damaged = others.matching(self.layout.row_start)
        batch.reject_all(damaged, "the row does not have the header's columns")
        return len(numbers) + len(damaged) + len(others.matching(self.filling))

"""Last resort: a table whose header names a step, an epoch or a loss, as Lightning and Keras write them."""

import csv
import re
import unicodedata

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import MalformedError, RowBuffer
from parsers.core.readers.lines import Chunk, Lines
from parsers.core.readers.numbers import NUMERAL, number_of
from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.times import ANY_STAMP
from parsers.training.readers.last_resort.line_ends import LineEnds
from parsers.training.readers.last_resort.roles import (
    LAST_RESORT_TRAITS,
    POSITION_ROLES,
    add_row,
    is_of_training,
    reason_to_withhold,
    role_of,
)
from parsers.training.records import names
from parsers.training.records.adding import Origin
from parsers.training.records.base_readers import TrainingTextReader

_SEPARATORS = "\t;,"
_KEYWORD = "(?i:step|iter|epoch|loss)"
_HEADER_LINE = rf"{_KEYWORD}.*[\t;,]|[\t;,].*{_KEYWORD}"
_LINE_OF_NUMBERS = r"^[^a-df-z\n]*\d[\t;,]"  # an `e` may be an exponent's

_COLUMN_NAME = re.compile(r"(?:[^\W\d]|_)[^=:{}]{0,80}|")  # it may be empty
_MOST_WORDS_IN_NAME = 5
_LAST_LINE_OF_A_HEADER = 10  # below a title or comments
_BLANKS = ("", "-", "na", "n/a", "none", "null")

_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")  # 1.234,5
_THOUSANDS_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")  # 1,234.5
_THOUSANDS_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")  # 1.234
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")  # as in 1 234 or 1'234
# `tensor(2.5, device='cuda:0')`, `12.5 s` or `93%`. A letter such as K or M would change the number.
_NUMBER_AMONG_TEXT = re.compile(
    rf"(?:tensor|np\.float\d+)\((?P<in_tensor>{NUMERAL})(?:,.*)?\)|(?P<with_unit>{NUMERAL}) ?(?:%|m?s|[kMG]i?B|\w+/s)"
)
# The years 2000 and 2100, as a spreadsheet counts days.
_FIRST_SPREADSHEET_DAY, _LAST_SPREADSHEET_DAY = 36_526, 73_050


class MetricsCsv(TrainingTextReader):
    format = "CSV (last resort)"
    last_resort = True
    signature = f"{_HEADER_LINE}|{_LINE_OF_NUMBERS}"
    traits = LAST_RESORT_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._header: list[str] = []
        self._separator = ","
        self._numeric_columns: set[str] = set()  # those that have held a number
        self._has_decimal_commas = False
        self._dates_reported = False
        self._line_ends = LineEnds()

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        if not self._header and not chunk.has(_HEADER_LINE):  # as in a data set's tables, of which there are many
            return False
        with RowBuffer(batch) as rows:
            for line, prefixed in self._from_first_header(chunk.lines.matching(f"[{_SEPARATORS}]"), batch):
                text = without_prefix(prefixed)
                try:
                    self._read_line(line, text, rows)
                except (MalformedError, csv.Error) as error:
                    batch.reject(line, str(error), text)
        return False

    def is_whole(self, line: str) -> bool:
        """Whether the row has all its fields, and the last is closed by a quote or ends as those above it do."""
        fields = line.split(self._separator)
        if len(fields) != len(self._header) or line.count('"') % 2:
            return False
        return line.endswith('"') or self._line_ends.is_usual(self._header[-1], fields[-1])

    def _from_first_header(self, lines: Lines, batch: Batch) -> Lines:
        """Skips what precedes the first header."""
        if self._header:
            return lines
        for line, text in lines.matching(_HEADER_LINE):
            try:
                cells = _cells(without_prefix(text), max(_SEPARATORS, key=text.count))
            except csv.Error:
                continue
            if not _is_header(cells):
                continue
            reason = "" if self.asked_for else reason_to_withhold(cells)
            if not reason:
                return lines.where(lines.numbers >= line)
            if line <= _LAST_LINE_OF_A_HEADER:  # further down, it is rather a line of prose
                batch.withheld = reason
        return lines.where(lines.numbers < 0)

    def _read_line(self, line: int, text: str, rows: RowBuffer) -> None:
        separator = max(_SEPARATORS, key=text.count)
        cells = _cells(text, separator)
        if _is_header(cells):
            # A later header replaces the first: a resumed run may add columns.
            self._header = cells
            self._separator = separator
        elif self._header:
            self._read_row(line, text, rows)

    def _read_row(self, line: int, text: str, rows: RowBuffer) -> None:
        cells = _cells(unicodedata.normalize("NFKC", text), self._separator)
        if self._separator == ";" and any(map(_DECIMAL_COMMA.fullmatch, cells)):
            self._has_decimal_commas = True
        cells = [self._in_plain_notation(cell) for cell in cells]
        if text.startswith("#") or all(number_of(cell) is None for cell in cells):
            return
        surplus_cells = cells[len(self._header) :]
        if len(cells) < len(self._header) or any(surplus_cells):
            raise MalformedError(f"has {len(cells)} fields, and the header has {len(self._header)}")
        row = {}
        for name, cell in zip(self._header, cells, strict=False):
            is_filled = name and cell.lower() not in _BLANKS
            if is_filled and self._accept_cell(line, name, cell, rows.batch):
                row[name] = cell
        add_row(rows, Origin(line), row)
        self._line_ends.add(self._header[-1], text.rpartition(self._separator)[2])

    def _accept_cell(self, line: int, name: str, cell: str, batch: Batch) -> bool:
        """Whether the cell can be used. If not, it is reported."""
        role = role_of(name)
        if role == "time" and name not in self._numeric_columns and _is_spreadsheet_date(name, cell):
            if not self._dates_reported:
                batch.report(line, f"{name} is left out: write it as 2026-03-02 09:00:00, or in Unix seconds", cell)
            self._dates_reported = True
            return False
        if number_of(cell) is not None:
            self._numeric_columns.add(name)
            return True
        needs_a_number = name in self._numeric_columns or role in POSITION_ROLES or names.is_result(name)
        if needs_a_number and role != "time":
            batch.report(line, f"{name} is not a number; the rest of the row was read", cell)
            return False
        return True

    def _in_plain_notation(self, cell: str) -> str:
        """A number with a decimal point and without thousands marks. Raises MalformedError if it is ambiguous."""
        cell = _THOUSANDS_SPACE.sub("", cell)
        comma_is_decimal = bool(_DECIMAL_COMMA.fullmatch(cell))
        comma_is_thousands = bool(_THOUSANDS_COMMAS.fullmatch(cell))
        if comma_is_decimal and comma_is_thousands:
            if self._separator == "\t":
                raise MalformedError(f"cannot tell whether the comma in {cell} is a decimal mark; save it with a point")
            # Where semicolons separate the fields, a comma is the decimal mark.
            comma_is_decimal = self._separator == ";"
        point_is_thousands = self._has_decimal_commas and _THOUSANDS_POINTS.fullmatch(cell)
        if comma_is_decimal or point_is_thousands:
            return cell.replace(".", "").replace(",", ".")
        if comma_is_thousands:
            return cell.replace(",", "")
        wrapped = _NUMBER_AMONG_TEXT.fullmatch(cell)
        return wrapped["in_tensor"] or wrapped["with_unit"] if wrapped else cell


def _is_header(cells: list[str]) -> bool:
    if not all(map(_is_column_name, cells)):
        return False
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and is_of_training(cells)


def _is_column_name(cell: str) -> bool:
    if not _COLUMN_NAME.fullmatch(cell):
        return False
    is_code = "()" in cell or cell.count("(") != cell.count(")") or cell.count("[") != cell.count("]")
    return number_of(cell) is None and len(cell.split()) <= _MOST_WORDS_IN_NAME and not is_code


def _is_spreadsheet_date(name: str, cell: str) -> bool:
    """Whether a time is as a spreadsheet saves one: 03/02/2026, which could be two dates, or a count of days."""
    number = number_of(cell)
    if number is None:
        return not re.search(ANY_STAMP, cell)
    is_named_like_a_date = bool(re.search("date|stamp", name, re.IGNORECASE))
    return is_named_like_a_date and _FIRST_SPREADSHEET_DAY <= number <= _LAST_SPREADSHEET_DAY


def _cells(text: str, separator: str) -> list[str]:
    parsed = csv.reader([text], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(parsed, [])]

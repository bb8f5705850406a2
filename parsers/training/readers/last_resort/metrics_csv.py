"""Last resort: a table whose header names a step, an epoch or a loss, as Lightning and Keras write them."""

import csv
import re
import unicodedata

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import number_of
from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.times import STAMP
from parsers.training.readers.last_resort.roles import add_row, is_of_training, role_of
from parsers.training.records import names
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import MalformedError

_SEPARATORS = "\t;,"
_HEADER_NAME = re.compile(r"(?:[^\W\d]|_)[^=:{}]{0,80}|")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_THOUSANDS_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_BLANKS = ("", "-", "na", "n/a", "none", "null")
_SPREADSHEET_DAYS = (36_526, 73_050)  # the years 2000 to 2100


class MetricsCsv(TextReader):
    format = "CSV (last resort)"
    last_resort = True
    signature = r"(?i:step|iter|epoch|loss).*[\t;,]|[\t;,].*(?i:step|iter|epoch|loss)|^[^a-df-z\n]*\d[\t;,]"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._header: list[str] = []
        self._separator = ","
        self._numeric: set[str] = set()  # columns that have held a number
        self._decimal_commas = False
        self._dates_lost = False

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            for line, whole in chunk.lines.matching(f"[{_SEPARATORS}]"):
                text = without_prefix(whole)
                try:
                    if not self._took_header(text) and self._header:
                        self._read_row(line, text, entries)
                except (MalformedError, csv.Error) as error:
                    if self._header:
                        batch.reject(line, str(error), text)
        return False

    def is_whole(self, line: str) -> bool:
        cells = line.split(self._separator)
        return bool(self._header) and len(cells) == len(self._header) and line.count('"') % 2 == 0 and line[-1] == '"'

    def _took_header(self, text: str) -> bool:
        """A later header replaces the first: a resumed run may add columns."""
        separator = max(_SEPARATORS, key=text.count)
        cells = _cells(text, separator)
        if not (all(map(_HEADER_NAME.fullmatch, cells)) and sum(map(bool, cells)) > 1 and is_of_training(cells)):
            return False
        if any(number_of(cell) is not None or len(cell.split()) > 5 for cell in cells):
            return False
        self._header, self._separator = cells, separator
        return True

    def _read_row(self, line: int, text: str, entries: Entries) -> None:
        cells = _cells(unicodedata.normalize("NFKC", text), self._separator)
        self._decimal_commas |= self._separator == ";" and any(map(_DECIMAL_COMMA.fullmatch, cells))
        cells = list(map(self._plain, cells))
        if all(number_of(cell) is None for cell in cells) or text.startswith("#"):
            return
        if len(cells) < len(self._header) or any(cells[len(self._header) :]):
            raise MalformedError(f"has {len(cells)} fields, and the header has {len(self._header)}")
        row = {}
        for name, cell in zip(self._header, cells, strict=False):
            if name and cell.lower() not in _BLANKS and self._is_readable(line, name, cell, entries.batch):
                row[name] = cell
        add_row(Place(line), row, entries)

    def _is_readable(self, line: int, name: str, cell: str, batch: Batch) -> bool:
        number, role = number_of(cell), role_of(name)
        if role == "time" and name not in self._numeric and _is_spreadsheet_date(name, cell):
            if not self._dates_lost:
                batch.report(line, f"{name} is left out: write it as 2026-03-02 09:00:00, or in Unix seconds", cell)
            self._dates_lost = True
            return False
        if number is not None:
            self._numeric.add(name)
        elif role != "time" and (name in self._numeric or role in ("step", "epoch") or names.is_measured(name)):
            batch.report(line, f"{name} is not a number; the rest of the row was read", cell)
            return False
        return True

    def _plain(self, cell: str) -> str:
        """Where semicolons part the fields, a comma is the decimal mark."""
        cell = _THOUSANDS_SPACE.sub("", cell)
        decimal, grouped = _DECIMAL_COMMA.fullmatch(cell), _THOUSANDS.fullmatch(cell)
        if decimal and grouped and self._separator == "\t":
            raise MalformedError(f"cannot tell whether the comma in {cell} is a decimal mark; save it with a point")
        if (decimal and (self._separator == ";" or not grouped)) or (
            self._decimal_commas and _THOUSANDS_POINTS.fullmatch(cell)
        ):
            return cell.replace(".", "").replace(",", ".")
        return cell.replace(",", "") if grouped else cell


def _is_spreadsheet_date(name: str, cell: str) -> bool:
    """As a spreadsheet saves one: 03/02/2026, which is two dates, or a count of days."""
    if (number := number_of(cell)) is None:
        return not re.search(STAMP, cell)
    return bool(re.search("date|stamp", name, re.I)) and _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]


def _cells(text: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]

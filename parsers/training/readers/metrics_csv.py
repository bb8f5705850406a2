"""Last resort: a table whose header names a step, an epoch or a loss, as Lightning and Keras write them."""

import csv
import re

from parsers.core.reading.batch import Batch
from parsers.core.reading.lines import PREFIX, Chunk
from parsers.core.reading.reader import TextReader
from parsers.training.reading.entries import Entries, Place
from parsers.training.reading.last_resort import add_row, is_of_training
from parsers.training.reading.values import MalformedError, number_of

_SEPARATORS = "\t;,"
_HEADER_NAME = re.compile(r"(?:[^\W\d]|_)[^=:{}]{0,80}|")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_PREFIX = re.compile(PREFIX)


class MetricsCsv(TextReader):
    format = "CSV (last resort)"
    last_resort = True
    signature = r"(?i:step|iter|epoch|loss).*[\t;,]|[\t;,].*(?i:step|iter|epoch|loss)|^[^a-df-z\n]*\d[\t;,]"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._header: list[str] = []
        self._separator = ","

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            for line, whole in chunk.lines.matching(f"[{_SEPARATORS}]"):
                text = _PREFIX.sub("", whole, count=1)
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
        cells = [self._plain(cell) for cell in _cells(text, self._separator)]
        if all(number_of(cell) is None for cell in cells) or text.startswith("#"):
            return
        if len(cells) < len(self._header) or any(cells[len(self._header) :]):
            raise MalformedError(f"has {len(cells)} fields, and the header has {len(self._header)}")
        add_row(Place(line), {name: cell for name, cell in zip(self._header, cells, strict=False) if name}, entries)

    def _plain(self, cell: str) -> str:
        """Where semicolons part the fields, a comma is the decimal mark."""
        decimal, grouped = _DECIMAL_COMMA.fullmatch(cell), _THOUSANDS.fullmatch(cell)
        if decimal and grouped and self._separator == "\t":
            raise MalformedError(f"cannot tell whether the comma in {cell} is a decimal mark; save it with a point")
        if decimal and (self._separator == ";" or not grouped):
            return cell.replace(".", "").replace(",", ".")
        return cell.replace(",", "") if grouped else cell


def _cells(text: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]

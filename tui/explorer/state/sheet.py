"""A place's rows, ready to be drawn. Making one may take seconds; reading a page of it takes none."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from rich.cells import cell_len

from parsers.core.model.columns import Column
from parsers.core.model.terms import Term, equalities
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from tui.explorer.state.ornaments import ornaments_of
from tui.text.cells import cell_writer, default_columns, heading, is_constant
from tui.text.escaping import one_line
from tui.text.styles import SIGNS

_PAGE_ROWS = 128  # cells of one column that are turned into text together
_MOST_PAGES_KEPT = 1024
_ROOM_FOR_CONSTANTS = 64  # cells of the pane's title; further ones stay columns
_FEWEST_COLUMNS = 2
_LONG_TEXT = 50


class Sheet:
    def __init__(self, whole: Table, query: Query, hidden: Collection[str] = ()) -> None:
        self.whole = whole
        self.table = replace(query, columns=()).apply(whole)  # filtered and sorted, with every column
        by_name = {column.name: column for column in whole.columns}
        chosen = [by_name[name] for name in query.columns if name in by_name]
        exported = [column for column in chosen or whole.columns if column.name not in hidden]
        self.exported = replace(self.table, columns=tuple(exported))

        wanted = [column for column in chosen or self._default_columns(query) if column.name not in hidden]
        wanted = wanted or exported[:1]
        self._writers = {column: cell_writer(whole, column) for column in wanted}
        self._pages: dict[tuple[str, int], list[str]] = {}
        self._values: dict[tuple[str, int], list[Any]] = {}
        self.constants = {} if chosen else self._constants(wanted, query)  # the text of each, for the title
        self.columns = [column for column in wanted if column not in self.constants]  # those on screen
        sorted_by = self.table.sort and self.table.sort.column
        self.dispensable = {column for column in wanted if column.minor and not chosen and column.name != sorted_by}
        self.headings = {column: heading(column) + self._sort_arrow(column) for column in self.columns}
        # Columns widen with the pages that are seen, since measuring a million cells would take seconds.
        self.widths = {column: cell_len(text) for column, text in self.headings.items()}
        self.ornaments = ornaments_of(self.table, self.columns)
        for column in self.columns:
            self._page(column, 0)
        # It stays as it is, so that scrolling never moves the panes.
        self.opening_width = sum(min(width, _LONG_TEXT) + 2 for width in self.widths.values())
        self.opening_width += sum(ornament.widths[0] * 2 for ornament in self.ornaments.values())

    def __len__(self) -> int:
        return len(self.table)

    def text(self, row: int, column: Column) -> str:
        return self._page(column, row // _PAGE_ROWS)[row % _PAGE_ROWS]

    def value(self, row: int, name: str) -> Any:
        """A cell of any column, declared or not; None if there is no such column."""
        if name not in self.table.frame:
            return None
        return self._page_of_values(name, row // _PAGE_ROWS)[row % _PAGE_ROWS]

    def place_in_whole(self, row: int) -> int:
        return int(self.table.frame.index[row])

    def tab_separated(self, position: int) -> str:
        """The row's values in full precision, for the columns on screen and in the title."""
        row = self.table.row(position)
        values = (row[column.name] for column in self._writers)
        return "\t".join("" if value is None else one_line(str(value)) for value in values)

    def _default_columns(self, query: Query) -> list[Column]:
        """Decided on the whole view, so that only a filter for one run changes which columns are empty."""
        filtered_to_one_run = any(term.column == "run" and term.operator == "=" for term in query.where)
        several_runs = self.whole.several_runs and not filtered_to_one_run
        table = replace(self.whole, sort=self.table.sort, several_runs=several_runs)
        return default_columns(table) or list(table.columns)

    def _constants(self, columns: list[Column], query: Query) -> dict[Column, str]:
        """The columns with one value in all rows. One that the filter already shows needs no words."""
        filtered = {term.column for term in query.where if term.operator == "="}
        sorted_by = query.sort.column if query.sort else None
        constants: dict[Column, str] = {}
        for column in columns:
            must_stay = column.name == sorted_by or column.order or column.trend or column.type.look == "prose"
            if must_stay or len(columns) - len(constants) <= _FEWEST_COLUMNS:
                continue
            values = self.table.frame[column.name]
            if is_constant(values):
                text = "" if column.name in filtered else f"{heading(column)} {self._writers[column](values.iloc[0])}"
                if cell_len(" · ".join([*filter(None, constants.values()), text])) <= _ROOM_FOR_CONSTANTS or not text:
                    constants[column] = text
        return constants

    def _sort_arrow(self, column: Column) -> str:
        sort = self.table.sort
        if sort is None or sort.column != column.name:
            return ""
        return "▼" if sort.descending else "▲"

    def _page_of_values(self, name: str, page: int) -> list[Any]:
        if (name, page) not in self._values:
            if len(self._values) >= _MOST_PAGES_KEPT:
                self._values.clear()
                self._pages.clear()
            start = page * _PAGE_ROWS
            self._values[name, page] = self.table.frame[name].iloc[start : start + _PAGE_ROWS].tolist()
        return self._values[name, page]

    def _page(self, column: Column, page: int) -> list[str]:
        key = (column.name, page)
        if key not in self._pages:
            texts = list(map(self._writers[column], self._page_of_values(column.name, page)))
            if column.order:
                texts = [f"{SIGNS[text].symbol} {text}" if text in SIGNS else text and f"  {text}" for text in texts]
            self.widths[column] = max([self.widths[column], *map(cell_len, texts)])
            self._pages[key] = texts
        return self._pages[key]


def identity(table: Table, row: int) -> tuple[Term, ...]:
    """Terms that find a row again when the data has changed."""
    names = [column.name for column in table.columns if column.key or column.name in ("run", "line")]
    values = table.row(row)
    return equalities({name: values[name] for name in names})

"""A place's rows, ready to be drawn. Making one may take seconds; reading a page of it takes none."""

from dataclasses import replace

import numpy as np
from rich.cells import cell_len

from parsers.core.model.columns import Column
from parsers.core.model.terms import Term, equalities
from parsers.core.tables.filtering import passing
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from tui.text.cells import cell_writer, default_columns, heading
from tui.text.escaping import one_line

_PAGE_ROWS = 128  # cells of one column that are turned into text together
_MOST_PAGES_KEPT = 1024


class Sheet:
    def __init__(self, whole: Table, query: Query) -> None:
        self.whole = whole
        self.table = replace(query, columns=()).apply(whole)  # filtered and sorted, with every column
        by_name = {column.name: column for column in whole.columns}
        chosen = [by_name[name] for name in query.columns if name in by_name]
        self.exported = replace(self.table, columns=tuple(chosen)) if chosen else self.table
        self.columns = chosen or self._default_columns(query)  # those on screen
        self.headings = {column: heading(column) + self._sort_arrow(column) for column in self.columns}
        # Columns widen with the pages that are seen, since measuring a million cells would take seconds.
        self.widths = {column: cell_len(text) for column, text in self.headings.items()}
        self._writers = {column: cell_writer(whole, column) for column in self.columns}
        self._pages: dict[tuple[str, int], list[str]] = {}
        for column in self.columns:
            self._page(column, 0)

    def __len__(self) -> int:
        return len(self.table)

    def text(self, row: int, column: Column) -> str:
        return self._page(column, row // _PAGE_ROWS)[row % _PAGE_ROWS]

    def tab_separated(self, position: int) -> str:
        """The row's values in full precision, for the columns on screen."""
        row = self.table.row(position)
        values = (row[column.name] for column in self.columns)
        return "\t".join("" if value is None else one_line(str(value)) for value in values)

    def find(self, terms: tuple[Term, ...], near: int) -> int | None:
        """The matching row that is closest to `near`. Terms on columns that the table lacks are ignored."""
        names = {column.name for column in self.table.columns}
        usable = [term for term in terms if term.column is None or term.column in names]
        matches = np.flatnonzero(passing(self.table, usable))
        if not len(matches):
            return None
        return int(matches[np.argmin(np.abs(matches - near))])

    def identity(self, row: int) -> tuple[Term, ...]:
        """Terms that find this row again when the data has changed."""
        names = [column.name for column in self.table.columns if column.key or column.name in ("run", "line")]
        values = self.table.row(row)
        return equalities({name: values[name] for name in names})

    def _default_columns(self, query: Query) -> list[Column]:
        """Decided on the whole view, so that only a filter for one run changes which columns are shown."""
        filtered_to_one_run = any(term.column == "run" and term.operator == "=" for term in query.where)
        several_runs = self.whole.several_runs and not filtered_to_one_run
        table = replace(self.whole, sort=self.table.sort, several_runs=several_runs)
        return default_columns(table) or list(table.columns)

    def _sort_arrow(self, column: Column) -> str:
        sort = self.table.sort
        if sort is None or sort.column != column.name:
            return ""
        return "▼" if sort.descending else "▲"

    def _page(self, column: Column, page: int) -> list[str]:
        key = (column.name, page)
        if key not in self._pages:
            if len(self._pages) >= _MOST_PAGES_KEPT:
                self._pages.clear()
            self._pages[key] = self._write_page(column, page)
        return self._pages[key]

    def _write_page(self, column: Column, page: int) -> list[str]:
        start = page * _PAGE_ROWS
        values = self.table.frame[column.name].iloc[start : start + _PAGE_ROWS]
        texts = list(map(self._writers[column], values.tolist()))
        self.widths[column] = max([self.widths[column], *map(cell_len, texts)])
        return texts

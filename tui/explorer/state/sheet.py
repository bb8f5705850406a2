"""A place's rows, ready to be drawn. Making one may take seconds; reading a page of it takes none."""

from dataclasses import replace

import numpy as np
from rich.cells import cell_len

from parsers.core.model.columns import Column
from parsers.core.model.terms import Term, equalities
from parsers.core.tables.filtering import passing
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from tui.text.cells import cell_writer, heading, shown_unasked

_PAGE = 128
_MOST_PAGES = 1024


class Sheet:
    def __init__(self, whole: Table, query: Query) -> None:
        self.whole = whole
        self.table = replace(query, columns=()).apply(whole)
        by_name = {column.name: column for column in whole.columns}
        chosen = [by_name[name] for name in query.columns if name in by_name]
        self.chosen = replace(self.table, columns=tuple(chosen)) if chosen else self.table  # what is exported
        one_run = any(term.column == "run" and term.operator == "=" for term in query.where)
        judged = replace(whole, sort=self.table.sort, several_runs=whole.several_runs and not one_run)
        self.columns = (
            chosen or [column for column in whole.columns if shown_unasked(judged, column)] or [*whole.columns]
        )
        self._writers = {column: cell_writer(whole, column) for column in self.columns}
        self._pages: dict[tuple[str, int], list[str]] = {}
        self.headings = {column: heading(column) + self._arrow(column) for column in self.columns}
        self.widths = {column: cell_len(text) for column, text in self.headings.items()}
        for column in self.columns:
            self._page(column, 0)

    def __len__(self) -> int:
        return len(self.table)

    def text(self, row: int, column: Column) -> str:
        return self._page(column, row // _PAGE)[row % _PAGE]

    def find(self, terms: tuple[Term, ...], near: int) -> int | None:
        """The matching row that is closest to `near`."""
        names = {None, *(column.name for column in self.table.columns)}
        rows = np.flatnonzero(passing(self.table, [term for term in terms if term.column in names]))
        return int(rows[np.argmin(np.abs(rows - near))]) if len(rows) else None

    def identity(self, row: int) -> tuple[Term, ...]:
        """Terms that find this row again when the data has changed."""
        names = [column.name for column in self.table.columns if column.key or column.name in ("run", "line")]
        values = self.table.row(row)
        return equalities({name: values[name] for name in names})

    def _arrow(self, column: Column) -> str:
        sort = self.table.sort
        return ("▼" if sort.descending else "▲") if sort and sort.column == column.name else ""

    def _page(self, column: Column, page: int) -> list[str]:
        if (column.name, page) not in self._pages:
            if len(self._pages) >= _MOST_PAGES:
                self._pages.clear()
            self._pages[column.name, page] = self._write_page(column, page)
        return self._pages[column.name, page]

    def _write_page(self, column: Column, page: int) -> list[str]:
        """Columns grow with the pages seen, since measuring a million cells would take seconds."""
        values = self.table.frame[column.name].iloc[page * _PAGE : (page + 1) * _PAGE]
        texts = list(map(self._writers[column], values.tolist()))
        self.widths[column] = max([self.widths[column], *map(cell_len, texts)])
        return texts

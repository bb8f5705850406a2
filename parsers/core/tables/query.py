"""A query: the same object stands behind the screen's keys and the command line's flags."""

from dataclasses import dataclass, replace

import numpy as np

from parsers.core.model.terms import Term
from parsers.core.model.views import Sort, View
from parsers.core.tables.data import Data
from parsers.core.tables.filtering import passing
from parsers.core.tables.sorting import sort_order
from parsers.core.tables.table import Table, table_of


@dataclass(frozen=True)
class Query:
    where: tuple[Term, ...] = ()
    sort: Sort | None = None  # None: the view's own
    columns: tuple[str, ...] = ()  # empty: all
    top: int | None = None

    def apply(self, table: Table) -> Table:
        chosen = tuple(table.column(name) for name in dict.fromkeys(self.columns))
        frame = table.frame
        if self.where:
            frame = frame.take(np.flatnonzero(passing(table, self.where)))
        if sort := self.sort or table.sort:
            column = table.column(sort.column)
            frame = frame.take(sort_order(frame[column.name], column, sort.descending, self.top))
        return replace(table, frame=frame.iloc[: self.top], columns=chosen or table.columns, sort=sort)


def whole_table(data: Data, view: View, query: Query) -> Table:
    """The view before the query is applied. A view with `narrow_by` has already used those of its terms."""
    equalities = [term for term in query.where if term.operator == "="]
    narrowing = [(term.column, term.value) for term in equalities if term.column in view.narrow_by]
    return data.derived(_table, view, *narrowing)


def _table(data: Data, view: View, *narrowing: tuple[str, str]) -> Table:
    rows = view.rows(data, **dict(narrowing)) if narrowing else data.derived(view.rows)
    return table_of(data.kind.name, view, rows)

"""The rows of a view together with what is declared about their columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import RUN, Column
from parsers.core.model.registry import tab_named
from parsers.core.model.views import Row, Sort, View


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    frame: pd.DataFrame  # its index is each row's position in the whole view, whatever the query
    columns: tuple[Column, ...]
    sort: Sort | None = None
    several_runs: bool = False

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        names = ", ".join(column.name for column in self.columns)
        raise GpulensError(f"{self.name} has no column {name!r}. Its columns are {names}")

    def row(self, position: int) -> Row:
        return {str(name): plain(values.iloc[position]) for name, values in self.frame.items()}

    def declared(self) -> pd.DataFrame:
        """Without the columns that only charts and drills use."""
        return self.frame[[column.name for column in self.columns]].reset_index(drop=True)


def plain(value: Any) -> Any:
    """A cell as an ordinary Python value, None if it is empty."""
    value = value.item() if isinstance(value, np.generic) else value
    return None if value is pd.NA or (isinstance(value, float) and value != value) else value


def rows_in(frame: pd.DataFrame) -> Iterator[Row]:
    """For the few rows that become findings."""
    for values in frame.itertuples(index=False, name=None):
        yield dict(zip(frame.columns, map(plain, values), strict=True))


def declared_columns(kind: str, view: View) -> tuple[Column, ...]:
    """A view's columns, after `run` if its tab has runs."""
    return (RUN, *view.columns) if tab_named(kind).has_runs else view.columns


def table_of(kind: str, view: View, frame: pd.DataFrame) -> Table:
    """Holds a view's rows to its declaration: families are spelled out, and each column gets its type."""
    declared = declared_columns(kind, view)
    taken = {column.name for column in declared}
    columns: list[Column] = []
    for column in declared:
        if "*" in column.name:
            members = [name for name in frame.columns if name not in taken and fnmatchcase(name, column.name)]
            taken.update(members)
            columns += [replace(column, name=name) for name in members]
        else:
            columns.append(column)
    frame = frame.reset_index(drop=True)
    for column in columns:
        frame[column.name] = _typed(frame[column.name], column)
    several_runs = "run" in frame and len(frame) > 0 and bool((frame["run"] != frame["run"].iloc[0]).any())
    return Table(f"{kind}.{view.name}", frame, tuple(columns), view.sort, several_runs)


def _typed(values: "pd.Series[Any]", column: Column) -> "pd.Series[Any]":
    match column.type.storage:
        case "text":
            return values if isinstance(values.dtype, pd.CategoricalDtype) else values.astype("str")
        case "integer":
            return values if values.dtype.kind in "iu" else values.astype("Int64")
        case "boolean":
            return values if values.dtype.kind == "b" else values.astype("boolean")
        case "number":
            return values if values.dtype == np.float64 else values.astype("Float64").astype("float64")

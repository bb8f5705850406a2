"""The rows of a view together with what is declared about their columns."""

import math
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

    def sorted_column_first(self) -> tuple[Column, ...]:
        return tuple(sorted(self.columns, key=lambda column: not self.sort or column.name != self.sort.column))

    def row(self, position: int) -> Row:
        return {str(name): plain(values.iloc[position]) for name, values in self.frame.items()}

    def declared(self) -> pd.DataFrame:
        """The rows without the columns that only charts and drills use."""
        return self.frame[[column.name for column in self.columns]].reset_index(drop=True)


def plain(value: Any) -> Any:
    """A cell as an ordinary Python value, None if it is empty."""
    if isinstance(value, np.generic):
        value = value.item()
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or value is pd.NA else value


def rows_in(frame: pd.DataFrame) -> Iterator[Row]:
    """Yields each row as plain values. It is slow, and meant for the few rows that become findings."""
    for values in frame.itertuples(index=False, name=None):
        yield dict(zip(frame.columns, map(plain, values), strict=True))


def declared_columns(kind: str, view: View) -> tuple[Column, ...]:
    """A view's columns, after `run` if its tab has runs."""
    return (RUN, *view.columns) if tab_named(kind).has_runs else view.columns


def table_of(kind: str, view: View, frame: pd.DataFrame) -> Table:
    """Holds a view's rows to its declaration: families are spelled out, and each column gets its type."""
    columns = _with_family_members(declared_columns(kind, view), frame)
    frame = frame.reset_index(drop=True)
    for column in columns:
        frame[column.name] = _typed(frame[column.name], column)
    return Table(f"{kind}.{view.name}", frame, tuple(columns), view.sort, has_several_runs(frame))


def _with_family_members(declared: tuple[Column, ...], frame: pd.DataFrame) -> list[Column]:
    """Replaces each family by the frame's columns that match it, and that no other column claims."""
    taken = {column.name for column in declared}
    columns: list[Column] = []
    for column in declared:
        if column.is_family:
            members = [name for name in frame.columns if name not in taken and fnmatchcase(name, column.name)]
            taken.update(members)
            columns += [replace(column, name=name) for name in members]
        else:
            columns.append(column)
    return columns


def has_several_runs(frame: pd.DataFrame) -> bool:
    if "run" not in frame or frame.empty:
        return False
    return bool((frame["run"] != frame["run"].iloc[0]).any())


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

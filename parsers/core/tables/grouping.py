"""A row for each group of a table's rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import COUNT, FRACTION, NUMBER, Column, Pooling
from parsers.core.model.views import descending
from parsers.core.tables.table import Table, has_several_runs

_ROWS = Column("rows", COUNT, "Rows in the group.", pooled="sum")
_RUNS = Column("runs", COUNT, "Runs that those rows come from.", pooled="max")
_SHARE = "share_frac"
_POOLING_WORDS = {"sum": "Sum", "mean": "Mean", "max": "Largest", "min": "Smallest"}


def grouped(table: Table, by: Sequence[str]) -> Table:
    """Counts each group's rows, and pools each quantity as its column declares. Empty cells are a group too."""
    keys = [replace(table.column(name), key=True, hidden=False, shown_after=None) for name in dict.fromkeys(by)]
    names = [key.name for key in keys]
    if clashing := {_ROWS.name, _RUNS.name, _SHARE}.intersection(names):
        raise GpulensError(f"{clashing.pop()} is a column of the result, so it cannot be grouped by")
    groups = table.frame.groupby(names, dropna=False, sort=False, observed=True)
    columns = [_ROWS]
    values: dict[str, pd.Series[Any]] = {_ROWS.name: groups.size()}
    if "run" not in names and has_several_runs(table.frame):
        columns.append(_RUNS)
        values[_RUNS.name] = groups["run"].nunique()

    for column in table.columns:
        if column.name not in names and (how := column.pooling):
            of_groups = groups[column.name]
            pooled = of_groups.sum(min_count=1) if how == "sum" else of_groups.agg(how)
            if column.is_mixed:  # a loss and a learning rate have no mean
                quantities = groups[column.named_by].nunique() if column.named_by else of_groups.count()
                pooled = pooled.where(quantities == 1)
            values[column.name] = pooled
            columns.append(_pooled_column(column, how))

    total = next((column for column in columns if column.pooling == "sum" and column.type.is_duration), _ROWS)
    values[_SHARE] = values[total.name] / values[total.name].sum()
    share = Column(_SHARE, FRACTION, f"The group's share of {total.name}.", pooled="sum")
    columns.insert(columns.index(total) + 1, share)

    frame = pd.DataFrame(values).reset_index()
    numbers = [column.name for column in columns if column.type.storage == "number"]
    frame[numbers] = frame[numbers].astype("Float64").astype("float64")
    name = f"{table.name}.by_{'_'.join(names)}"
    return Table(name, frame, (*keys, *columns), descending(total.name), has_several_runs(frame))


def _pooled_column(column: Column, how: Pooling) -> Column:
    is_no_longer_whole = how == "mean" and column.type.storage == "integer"
    return replace(
        column,
        type=replace(column.type, storage=NUMBER.storage) if is_no_longer_whole else column.type,
        help=f"{_POOLING_WORDS[how]} over the group's rows. {column.help}",
        keeps_nan=False,
        trend=None,
        threshold=None,
        label=f"{how} {column.words}" if how not in column.words.split() and how != "sum" else column.label,
    )

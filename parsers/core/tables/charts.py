"""Charts that any view can have, and which of a view's charts have something to say."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from parsers.core.model.columns import Column
from parsers.core.model.figures import Bars, Figure, Heatmap, Histogram, LineChart, Mark
from parsers.core.model.symbols import short_names
from parsers.core.model.views import Chart, Focus, View
from parsers.core.tables.data import Data
from parsers.core.tables.overlay import difference
from parsers.core.tables.sorting import as_floats
from parsers.core.tables.table import Table
from parsers.core.words import short_paths

_MOST_BARS = 60
_MOST_ROWS_AS_BARS = 24  # more rows are better seen as a histogram
_MOST_GROUPS_AS_BARS = 2000
_FEWEST_HISTOGRAM_VALUES = 3
_MOST_LABEL_COLUMNS = 2


def figures_of(view: View, focus: Focus) -> Iterator[Figure]:
    """The view's own charts that say something of this row, then the cursor's column, then the other quantities."""
    titles = set()
    shown = {column.name for column in focus.columns}
    left_out = tuple(column for column in view.columns if column.name not in shown)  # by --columns
    for number, chart in enumerate(view.charts):
        figure = chart(replace(focus, columns=focus.columns + left_out))
        if figure and not says_nothing(figure):
            titles.add(figure.title)
            yield figure
            if number == 0 and isinstance(figure, LineChart) and (between := difference(figure)):
                yield between
    for column in _columns_to_chart(focus):
        figure = column_chart(replace(focus, column=column))
        if figure and not says_nothing(figure) and figure.title not in titles:
            yield figure


def first_focus(data: Data, table: Table, position: int = 0) -> Focus:
    """The cursor on a row, in the quantity that the table is sorted by, or else its first, or else its first column."""
    quantities = [column for column in table.columns if column.is_quantity]
    sorted_by = [column for column in quantities if table.sort and column.name == table.sort.column]
    column = (sorted_by or quantities or table.columns)[0]
    return Focus(data, table.frame, position, table.row(position), column, columns=table.sorted_column_first())


def says_nothing(figure: Figure) -> bool:
    """One bar, one point, or a histogram of one or two values."""
    match figure:
        case Bars():
            return len(figure.labels) * len(figure.parts) < 2
        case LineChart():
            return sum(len(series.x) for series in figure.series) < 2
        case Histogram(weights=None, marks=()) | Histogram(weights=None, marks=[Mark(role="cursor")]):
            return len(figure.values) < _FEWEST_HISTOGRAM_VALUES or bool((figure.values == figure.values[0]).all())
        case Heatmap():
            return figure.values.size < 2
    return False


def _columns_to_chart(focus: Focus) -> list[Column]:
    quantities = [
        column for column in focus.columns if column.is_quantity and not (column.hidden or column.is_share_of_total)
    ]
    in_order = [*quantities, focus.column] if focus.column.key else [focus.column, *quantities]
    return list(dict.fromkeys(in_order))


def column_chart(focus: Focus, most_bars: int = _MOST_ROWS_AS_BARS) -> Figure | None:
    """A quantity as a bar for each row or as a histogram, and any other column as its commonest values."""
    column = focus.column
    if not column.is_quantity:
        return None if column.type.look in ("label", "prose") else _commonest_values(focus)
    if column.is_mixed:
        return None
    values = as_floats(focus.rows[column.name])
    finite = values[np.isfinite(values)]
    if not len(finite) or finite.min() == finite.max():
        return None
    threshold = _threshold_of(column)
    if len(values) <= most_bars:
        labels = row_labels(focus.rows, focus.columns)
        return Bars(column.title, labels, {column.words: values}, focus.position, None, column.type.unit, threshold)
    marks = [threshold] if threshold else []
    if (here := focus.row[column.name]) is not None:
        marks.append(Mark(here, "this row", "cursor"))
    return Histogram(f"{column.title} · all rows", values, marks=marks, unit=column.type.unit)


def groups_chart(focus: Focus) -> Figure | None:
    """A bar for each group, where there are so many that a column's chart is a histogram."""
    if len(focus.rows) <= _MOST_ROWS_AS_BARS:
        return None
    column = next(column for column in (focus.column, *focus.columns) if column.is_quantity)
    return column_chart(replace(focus, column=column), _MOST_GROUPS_AS_BARS)


def _threshold_of(column: Column) -> Mark | None:
    return None if column.threshold is None else Mark(column.threshold, "limit", "warning")


def _commonest_values(focus: Focus) -> Figure | None:
    name = focus.column.name
    counts = focus.rows[name].value_counts().head(_MOST_BARS)
    counts = counts[counts > 0]
    if counts.nunique() < 2:
        return None
    labels = [str(value) for value in counts.index]
    here = str(focus.row[name])
    cursor = labels.index(here) if here in labels else None
    title = f"{focus.column.words} · commonest values"
    return Bars(title, _shortened(labels, focus.column), {"rows": counts.to_numpy()}, cursor)


def row_labels(rows: pd.DataFrame, columns: tuple[Column, ...]) -> list[str]:
    """What tells a few rows apart: their keys, or else their runs or first columns."""
    naming = [column for column in columns if not column.is_quantity and column.type.look != "prose"]
    keys_first = sorted(naming, key=lambda column: (not column.key, column.hidden))
    labels = [""] * len(rows)
    used = 0
    for column in keys_first:
        texts = _shortened(rows[column.name].astype("str").fillna("").tolist(), column)
        prefix = f"{column.words} " if column.type.storage != "text" else ""
        longer = [
            f"{label} {prefix}{text}".strip() if text else label for label, text in zip(labels, texts, strict=True)
        ]
        if len(set(longer)) > len(set(labels)) and used < _MOST_LABEL_COLUMNS:
            labels = longer
            used += 1
    return labels if used else [f"row {number}" for number in range(1, len(rows) + 1)]


def _shortened(texts: list[str], column: Column) -> list[str]:
    shorten = {"symbol": short_names, "path": short_paths}.get(column.type.look)
    short = shorten(set(texts)) if shorten else {}
    return [short.get(text, text) for text in texts]


def bars(name: str, by: str | tuple[str, ...]) -> Chart:
    """A chart of one column, with a bar for each row of the cursor's run that is labelled from `by`."""
    label_columns = [by] if isinstance(by, str) else by

    def chart(focus: Focus) -> Figure:
        column = next(column for column in focus.columns if column.name == name)
        in_run = (focus.rows["run"] == focus.row["run"]).to_numpy(bool)
        rows = focus.rows[in_run]
        first, *others = (rows[label].astype("str").fillna("") for label in label_columns)
        labels: pd.Series[str] = first.str.cat(others, sep=" ") if others else first
        cursor = int(np.count_nonzero(in_run[: focus.position]))
        parts = {column.words: as_floats(rows[name])}
        return Bars(column.title, labels.tolist(), parts, cursor, None, column.type.unit, _threshold_of(column))

    return chart

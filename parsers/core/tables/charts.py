"""Charts that any view can have."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Bars, Figure, Histogram, Mark
from parsers.core.model.views import Chart, Focus, View
from parsers.core.tables.sorting import as_floats

_MOST_BARS = 60


def charts_of(view: View) -> tuple[Chart, ...]:
    """A view's own charts, and the distribution of the cursor's column."""
    if column_distribution in view.charts:
        return view.charts
    return (*view.charts, column_distribution)


def column_distribution(focus: Focus) -> Figure:
    """A histogram of the cursor's column or, for text, its commonest values."""
    name = focus.column.name
    values, here = focus.rows[name], focus.row[name]
    if focus.column.type.numeric:
        marks = [] if here is None else [Mark(here, "this row")]
        return Histogram(name, as_floats(values), marks=marks)
    counts = values.value_counts().head(_MOST_BARS)
    counts = counts[counts > 0]
    labels = [str(value) for value in counts.index]
    cursor = labels.index(str(here)) if str(here) in labels else None
    return Bars(f"{name} · commonest values", labels, {"rows": counts.to_numpy()}, cursor)


def bars(*columns: str, by: str | tuple[str, ...]) -> Chart:
    """A chart with one bar for each row of the cursor's run, stacked from the columns and labelled from `by`."""
    label_columns = [by] if isinstance(by, str) else by

    def chart(focus: Focus) -> Figure:
        in_run = (focus.rows["run"] == focus.row["run"]).to_numpy(bool)
        rows = focus.rows[in_run]
        first, *others = (rows[name].astype("str").fillna("") for name in label_columns)
        labels: pd.Series[str] = first.str.cat(others, sep=" ") if others else first
        parts = {name: as_floats(rows[name]) for name in columns}
        cursor = int(np.count_nonzero(in_run[: focus.position]))
        return Bars(" + ".join(columns), labels.tolist(), parts, cursor)

    return chart

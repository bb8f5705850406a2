"""Charts that any view can have."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Bars, Figure, Histogram, Mark
from parsers.core.model.views import Chart, Focus, View
from parsers.core.tables.sorting import as_floats

_COMMONEST = 60


def charts_of(view: View) -> tuple[Chart, ...]:
    return view.charts if column_distribution in view.charts else (*view.charts, column_distribution)


def column_distribution(focus: Focus) -> Figure:
    """A histogram of the cursor's column or, for text, its commonest values."""
    name = focus.column.name
    values, here = focus.rows[name], focus.row[name]
    if focus.column.type.numeric:
        return Histogram(name, as_floats(values), marks=[Mark(here, "this row")] if here is not None else [])
    counts = values.value_counts().head(_COMMONEST)
    counts = counts[counts > 0]
    labels = [str(value) for value in counts.index]
    cursor = labels.index(str(here)) if str(here) in labels else None
    return Bars(f"{name} · commonest values", labels, {"rows": counts.to_numpy()}, cursor)


def bars(*columns: str, by: str | tuple[str, ...]) -> Chart:
    """One bar for each row of the cursor's run, stacked from the columns."""

    def chart(focus: Focus) -> Figure:
        in_run = (focus.rows["run"] == focus.row["run"]).to_numpy(bool)
        rows = focus.rows[in_run]
        parts = [rows[name].astype("str").fillna("") for name in ([by] if isinstance(by, str) else by)]
        labels: pd.Series[str] = parts[0].str.cat(parts[1:], sep=" ") if parts[1:] else parts[0]
        cursor = int(np.count_nonzero(in_run[: focus.position]))
        return Bars(" + ".join(columns), labels.tolist(), {name: as_floats(rows[name]) for name in columns}, cursor)

    return chart

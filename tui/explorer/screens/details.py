"""The contents of the details page."""

from collections.abc import Iterable

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.quantities import number
from parsers.core.tables.sorting import as_floats
from parsers.core.tables.table import Table
from tui.text.cells import cell_text
from tui.text.escaping import escape_controls, one_line
from tui.text.styles import ACCENT

_WIDEST_NAME = 28
_LONGEST_VALUE = 20_000
_PERCENTILES = {"min": 0, "p1": 1, "p50": 50, "p90": 90, "p99": 99, "max": 100}
_MOST_COMMON_VALUES = 4
_LONGEST_COMMON_VALUE = 40

_Entry = tuple[str, str]  # a name, and the text beside it


def details_page(table: Table, position: int, column: Column) -> RenderableType:
    """Statistics of the cursor's column, and every value of its row."""
    row = table.row(position)
    values = [(each.name, _in_full(row[each.name], each)) for each in table.columns]
    return Group(
        section(f"Column {column.name}", _statistics(table, column), column.help),
        section("Row", values),
    )


def section(title: str, entries: Iterable[_Entry], about: str = "") -> RenderableType:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="bold", overflow="fold", max_width=_WIDEST_NAME)
    grid.add_column(overflow="fold")
    for name, text in entries:
        grid.add_row(Text(one_line(name)), Text(escape_controls(text)))
    heading = [Text(one_line(title), f"bold {ACCENT}")]
    if about:
        heading.append(Text(about))
    return Group(*heading, grid, Text())


def _in_full(value: object, column: Column) -> str:
    if value is None or column.type.storage == "boolean":
        return cell_text(value, column)
    if column.type.unit and column.type.look != "share":
        return f"{value} {column.type.unit}"
    return str(value)[:_LONGEST_VALUE]


def _statistics(table: Table, column: Column) -> list[_Entry]:
    values = table.frame[column.name]
    empty = "NaN" if column.keeps_nan else "empty"
    entries = [("count", f"{values.count():,}, and {values.isna().sum():,} {empty}")]
    if column.type.numeric:
        entries += _numeric_statistics(as_floats(values))
    counts = values.value_counts()
    entries.append(("distinct", f"{np.count_nonzero(counts):,}"))
    repeated = counts[counts > 1].head(_MOST_COMMON_VALUES)
    commonest = []
    for value, count in repeated.items():
        text = cell_text(value, column)[:_LONGEST_COMMON_VALUE]
        commonest.append(f"{text} ({count:,}×)")
    if commonest:
        entries.append(("commonest", ", ".join(commonest)))
    return entries


def _numeric_statistics(values: Array) -> list[_Entry]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return []
    percentiles = zip(_PERCENTILES, np.percentile(finite, list(_PERCENTILES.values())), strict=True)
    return [
        ("percentiles", "  ".join(f"{name} {number(value)}" for name, value in percentiles)),
        ("mean, sum", f"{number(finite.mean())}, {number(finite.sum())}"),
    ]

"""The contents of the help and details pages."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text
from textual.binding import Binding, BindingType

from parsers.core.model.columns import Column
from parsers.core.model.views import View
from parsers.core.tables.sorting import as_floats
from parsers.core.tables.table import Table
from tui.text.cells import cell_text, number
from tui.text.escaping import escape_controls, one_line

FILTER_HELP = "rank=3 dur_ms>1 name~gemm word · all must hold · = != < <= > >= ~ !~"


def _section(title: str, rows: Iterable[tuple[str, str]], about: str = "") -> RenderableType:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="bold", overflow="fold", max_width=28)
    grid.add_column(overflow="fold")
    for name, text in rows:
        grid.add_row(Text(one_line(name)), Text(escape_controls(text)))
    return Group(Text(one_line(title), "bold underline"), *([Text(about)] if about else []), grid, Text())


def keys_of(bindings: Sequence[BindingType]) -> list[tuple[str, str]]:
    return [(b.key_display or b.key, b.description) for b in bindings if isinstance(b, Binding) and b.description]


def help_page(groups: Mapping[str, Sequence[BindingType]], view: View) -> RenderableType:
    dials = [(f"{o.dial.down} {o.dial.up}", f"{o.name} down, up") for o in view.options if o.dial]
    columns = [(column.name, column.help) for column in view.columns]
    return Group(
        *(_section(title, keys_of(bindings)) for title, bindings in groups.items()),
        _section("Filters", [], FILTER_HELP),
        _section(f"This view: {view.label}", [*dials, *columns], view.help),
    )


def details_page(table: Table, position: int, column: Column) -> RenderableType:
    row = table.row(position)
    values = [(each.name, _in_full(row[each.name], each)) for each in table.columns]
    return Group(_section(f"Column {column.name}", _described(table, column), column.help), _section("Row", values))


def _in_full(value: object, column: Column) -> str:
    if value is None or column.type.storage == "boolean":
        return cell_text(value, column)
    return f"{value} {column.type.unit}" if column.type.unit and column.type.look != "share" else str(value)[:20_000]


def _described(table: Table, column: Column) -> list[tuple[str, str]]:
    values = table.frame[column.name]
    empty = "NaN" if column.keeps_nan else "empty"
    facts = [("count", f"{values.count():,}, and {values.isna().sum():,} {empty}")]
    if column.type.numeric:
        finite = as_floats(values)[np.isfinite(as_floats(values))]
        if len(finite):
            names = ("min", "p1", "p50", "p90", "p99", "max")
            marks = np.percentile(finite, [0, 1, 50, 90, 99, 100])
            facts.append(("percentiles", "  ".join(f"{n} {number(m)}" for n, m in zip(names, marks, strict=True))))
            facts.append(("mean, sum", f"{number(finite.mean())}, {number(finite.sum())}"))
    counts = values.value_counts()
    common = counts[counts > 1].head(4)
    facts.append(("distinct", f"{np.count_nonzero(counts):,}"))
    if len(common):
        facts.append(("commonest", ", ".join(f"{cell_text(v, column)[:40]} ({n:,}×)" for v, n in common.items())))
    return facts

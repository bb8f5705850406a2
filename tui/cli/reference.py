"""The views and their columns, listed from their declarations for `gpulens views`."""

from collections.abc import Mapping

import pandas as pd
from rich.table import Table as Grid
from rich.text import Text

from parsers.core.model.columns import TEXT, Column
from parsers.core.model.registry import kind_of_view
from parsers.core.model.views import View
from parsers.core.tables.table import Table, declared_columns
from tui.cli.printing import console

_NAME_WIDTH = 27
_UNIT_WIDTH = 8


def column_table(views: Mapping[str, View]) -> Table:
    """A row for each column of each view."""
    rows = []
    for name, view in views.items():
        rows += [_row_for(name, column) for column in declared_columns(kind_of_view(name), view)]
    frame = pd.DataFrame(rows, dtype="str")
    return Table("views", frame, tuple(Column(name, TEXT, "") for name in frame.columns))


def _row_for(view: str, column: Column) -> dict[str, str | None]:
    return {
        "view": view,
        "column": column.name,
        "type": column.type.storage,
        "unit": column.type.unit or None,
        "key": "key" if column.key else None,
        "worse": column.worse,
        "meaning": column.help,
        "pooled": column.pooling,
    }


def print_views(views: Mapping[str, View]) -> None:
    out = console()
    for name, view in views.items():
        grid = Grid.grid(padding=(0, 2))
        for width in (_NAME_WIDTH, _UNIT_WIDTH, None):
            grid.add_column(width=width, overflow="fold")
        for column in declared_columns(kind_of_view(name), view):
            unit = column.type.unit or column.type.storage
            grid.add_row(Text(f"  {column.name}"), Text(unit), Text(column.help))
        out.print(Text.assemble((name, "bold"), "  ", view.help), grid, "")

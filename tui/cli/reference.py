"""Views, columns and options, listed from their declarations: for `gpulens views` and for the manual."""

from collections.abc import Iterator

import pandas as pd
from rich.table import Table as Grid
from rich.text import Text

from parsers.core.model.columns import TEXT, Column
from parsers.core.model.registry import all_views
from parsers.core.tables.table import Table, declared_columns
from tui.cli.printing import console


def _columns() -> Iterator[tuple[str, Column]]:
    for name, view in all_views().items():
        for column in declared_columns(name.partition(".")[0], view):
            yield name, column


def column_table() -> Table:
    names = ["view", "column", "type", "unit", "key", "worse", "meaning"]
    rows = [
        (view, c.name, c.type.storage, c.type.unit or None, "key" if c.key else None, c.worse, c.help)
        for view, c in _columns()
    ]
    return Table("views", pd.DataFrame(rows, columns=names, dtype="str"), tuple(Column(n, TEXT, "") for n in names))


def print_views() -> None:
    out = console()
    for name, view in all_views().items():
        grid = Grid.grid(padding=(0, 2))
        for width in (27, 8, None):
            grid.add_column(width=width, overflow="fold")
        for column in declared_columns(name.partition(".")[0], view):
            grid.add_row(Text(f"  {column.name}"), Text(column.type.unit or column.type.storage), Text(column.help))
        out.print(Text.assemble((name, "bold"), "  ", view.help), grid, "")

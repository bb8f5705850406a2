"""Tables and findings, printed for a person."""

import sys
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from parsers.core.model.columns import Column
from parsers.core.model.figures import Note
from parsers.core.model.terms import Term
from parsers.core.model.views import Focus, View
from parsers.core.tables.charts import charts_of
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table, rows_in
from parsers.core.tables.workspace import Workspace
from tui.cli.flags import Selection
from tui.text.cells import cell_writer, heading, shown_unasked
from tui.text.escaping import one_line

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}
_WIDEST_TEXT = 60
_MOST_ROWS_UNASKED = 1000
_CHART_LINES = 14
_WIDTH_OF_A_PIPE = 160


def console() -> Console:
    width = None if sys.stdout.isatty() else _WIDTH_OF_A_PIPE
    return Console(markup=False, highlight=False, emoji=False, width=width)


def print_table(table: Table, title: str = "", every_column: bool = False) -> None:
    """As many columns as the terminal has room for, and the names of the others."""
    out = console()
    columns = [column for column in table.columns if every_column or shown_unasked(table, column)]
    cells = {column: list(map(cell_writer(table, column), table.frame[column.name])) for column in columns}
    fitting = columns if every_column else _fitting(cells, out.width)
    printed = RichTable(box=None, pad_edge=False, header_style="bold")
    for column in fitting:
        if column.type.numeric:
            printed.add_column(Text(heading(column)), justify="right", no_wrap=True, overflow="fold")
        else:
            short = max(map(len, cells[column]), default=0) <= _WIDEST_TEXT and column.type.look != "prose"
            printed.add_column(Text(heading(column)), overflow="fold", no_wrap=short and not every_column)
    for row in zip(*(cells[column] for column in fitting), strict=True):
        printed.add_row(*map(Text, row))
    if title:
        out.print(one_line(title), style="bold underline")
    out.print(printed)
    if left_out := columns[len(fitting) :]:
        out.print(f"With --columns, also: {one_line(', '.join(column.name for column in left_out))}", style="dim")


def _fitting(cells: dict[Column, list[str]], width: int) -> list[Column]:
    fitting: list[Column] = []
    for column, texts in cells.items():
        widest = 20 if column.type.look == "prose" else _WIDEST_TEXT
        width -= min(widest, max(map(cell_len, [heading(column), *texts]))) + 2
        if width < -2 and fitting:
            break
        fitting.append(column)
    return fitting


def print_rows(table: Table, selection: Selection) -> None:
    """As the flags ask. Laying out a million rows takes minutes, and nobody reads them."""
    shown = table if selection.top else Query(top=_MOST_ROWS_UNASKED).apply(replace(table, sort=None))
    print_table(shown, every_column=bool(selection.columns))
    if len(shown) < len(table):
        console().print(f"The first {len(shown):,} of {len(table):,} rows; --top N prints more.", style="dim")


def print_chart(data: Data, view: View, table: Table) -> None:
    """The chart that the explorer would show for the first row."""
    from tui.charts import Controls, draw

    if not len(table):
        return
    numbers = [column for column in table.columns if column.type.numeric and not column.key]
    sorted_by = [column for column in numbers if table.sort and column.name == table.sort.column]
    focus = Focus(data, table.frame, 0, table.row(0), [*sorted_by, *numbers, *table.columns][0])
    figure = next(filter(None, (chart(focus) for chart in charts_of(view))))
    if not isinstance(figure, Note):
        out = console()
        out.print("", *draw(figure, min(out.width, 100), _CHART_LINES, Controls()), sep="\n", no_wrap=True)


def print_findings(workspace: Workspace, kind: str | None = None) -> None:
    where = (Term("kind", "=", kind),) if kind else ()
    print_finding_rows(workspace.query("overview.findings", Query(where)))


def print_finding_rows(findings: Table) -> None:
    out = console()
    for row in rows_in(findings.frame):
        place = f" in {row['run']}" if findings.several_runs and row["rule"] != "damaged_file" else ""
        severity = (row["severity"], _SEVERITY_STYLES[row["severity"]])
        line = Text.assemble(severity, one_line(f" {row['rule']}{place}: {row['message']}"))
        out.print(line, soft_wrap=True)
    if not len(findings):
        out.print("No findings.")

"""Tables and findings, printed for a person."""

import sys
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from parsers.core.model.columns import Column
from parsers.core.model.figures import Note
from parsers.core.model.registry import home_tab
from parsers.core.model.terms import Term
from parsers.core.model.views import Focus, View
from parsers.core.tables.charts import charts_of
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table, rows_in
from parsers.core.tables.workspace import Workspace
from tui.cli.flags import Selection
from tui.text.cells import cell_writer, heading, shown_by_default
from tui.text.escaping import one_line

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}
_WIDTH_OF_A_PIPE = 160
_COLUMN_GAP = 2
_WIDEST_TEXT = 60  # a longer one is folded over several lines
_NARROWEST_SENTENCE = 20  # a sentence is folded, so it needs no more than this
_DEFAULT_ROWS = 1000  # laying out a million rows takes minutes, and nobody reads them
_WIDEST_CHART = 100
_CHART_LINES = 14


def console() -> Console:
    width = None if sys.stdout.isatty() else _WIDTH_OF_A_PIPE
    return Console(markup=False, highlight=False, emoji=False, width=width)


def print_table(table: Table, title: str = "", every_column: bool = False) -> None:
    """Prints as many columns as fit the terminal, and the names of the others."""
    out = console()
    columns = [column for column in table.columns if every_column or shown_by_default(table, column)]
    cells = {column: list(map(cell_writer(table, column), table.frame[column.name])) for column in columns}
    fitting = columns if every_column else _columns_that_fit(cells, out.width)
    if title:
        out.print(one_line(title), style="bold underline")
    out.print(_laid_out({column: cells[column] for column in fitting}, fold_every_text=every_column))
    left_out = [column.name for column in columns[len(fitting) :]]
    if left_out:
        out.print(f"With --columns, also: {one_line(', '.join(left_out))}", style="dim")


def _columns_that_fit(cells: dict[Column, list[str]], width: int) -> list[Column]:
    """The leading columns that fit the width, and at least one."""
    fitting: list[Column] = []
    used = 0
    for column, texts in cells.items():
        natural_width = max(map(cell_len, [heading(column), *texts]))
        folded_width = _NARROWEST_SENTENCE if column.type.look == "prose" else _WIDEST_TEXT
        used += min(natural_width, folded_width)
        if used > width and fitting:
            break
        fitting.append(column)
        used += _COLUMN_GAP
    return fitting


def _laid_out(cells: dict[Column, list[str]], fold_every_text: bool) -> RichTable:
    printed = RichTable(box=None, pad_edge=False, header_style="bold")
    for column, texts in cells.items():
        if column.type.numeric:
            printed.add_column(Text(heading(column)), justify="right", no_wrap=True, overflow="fold")
        else:
            is_long = max(map(len, texts), default=0) > _WIDEST_TEXT
            folds = fold_every_text or is_long or column.type.look == "prose"
            printed.add_column(Text(heading(column)), no_wrap=not folds, overflow="fold")
    for row in zip(*cells.values(), strict=True):
        printed.add_row(*map(Text, row))
    return printed


def print_rows(table: Table, selection: Selection) -> None:
    """Prints the rows that the flags selected. Without `--top`, a long table is cut, and that is said."""
    shown = table
    if not selection.top:
        shown = replace(table, frame=table.frame.iloc[:_DEFAULT_ROWS], sort=None)
    print_table(shown, every_column=bool(selection.columns))
    if len(shown) < len(table):
        console().print(f"The first {len(shown):,} of {len(table):,} rows; --top N prints more.", style="dim")


def print_chart(data: Data, view: View, table: Table) -> None:
    """Prints the chart that the explorer would show for the first row."""
    from tui.charts import Controls, draw

    if not len(table):
        return
    focus = Focus(data, table.frame, position=0, row=table.row(0), column=_column_to_chart(table))
    figures = (chart(focus) for chart in charts_of(view))
    figure = next(filter(None, figures))
    if isinstance(figure, Note):
        return
    out = console()
    lines = draw(figure, min(out.width, _WIDEST_CHART), _CHART_LINES, Controls())
    out.print("", *lines, sep="\n", no_wrap=True)


def _column_to_chart(table: Table) -> Column:
    """The quantity that the table is sorted by, or else its first quantity, or else its first column."""
    quantities = [column for column in table.columns if column.type.numeric and not column.key]
    for column in quantities:
        if table.sort and column.name == table.sort.column:
            return column
    return quantities[0] if quantities else table.columns[0]


def findings_table(workspace: Workspace, kind: str | None = None) -> Table:
    """The findings of one kind, or of all."""
    where = (Term("kind", "=", kind),) if kind else ()
    return workspace.query(home_tab().findings_view, Query(where))


def print_findings(workspace: Workspace, kind: str | None = None) -> None:
    print_finding_rows(findings_table(workspace, kind))


def print_finding_rows(findings: Table) -> None:
    out = console()
    for row in rows_in(findings.frame):
        message_names_file = row["rule"] == "damaged_file"
        place = f" in {row['run']}" if findings.several_runs and not message_names_file else ""
        severity = (row["severity"], _SEVERITY_STYLES[row["severity"]])
        line = Text.assemble(severity, one_line(f" {row['rule']}{place}: {row['message']}"))
        out.print(line, soft_wrap=True)
    if not len(findings):
        out.print("No findings.")

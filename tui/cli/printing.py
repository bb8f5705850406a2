"""Tables and findings, printed for a person."""

import sys
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from parsers.core.model.columns import Column
from parsers.core.model.figures import Figure, Note
from parsers.core.model.registry import home_tab
from parsers.core.model.terms import Term
from parsers.core.model.views import Row, View
from parsers.core.tables.charts import figures_of, first_focus
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table, rows_in
from parsers.core.tables.unread import unread_message
from parsers.core.tables.workspace import Workspace
from tui.cli.flags import Selection
from tui.text.cells import cell_writer, default_columns, heading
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
    columns = list(table.columns) if every_column else default_columns(table)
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
    if len(table):
        print_figure(next(figures_of(view, first_focus(data, table)), None))


def print_figure(figure: Figure | None) -> None:
    from tui.charts import Controls, draw

    if figure is None or isinstance(figure, Note):
        return
    out = console()
    in_colour = bool(out.color_system) and not out.no_color and "utf" in out.encoding
    lines = draw(figure, min(out.width, _WIDEST_CHART), _CHART_LINES, Controls(in_colour=in_colour))
    out.print("", *lines, sep="\n", no_wrap=True)


def findings_table(workspace: Workspace) -> Table:
    return workspace.query(home_tab().findings_view, Query())


def print_findings(workspace: Workspace, kind: str | None = None) -> None:
    """Prints each root cause of one kind or of all, and below it what is folded under it."""
    where = (Term("kind", "=", kind),) if kind else ()
    causes = workspace.query(home_tab().causes_view, Query(where))
    has_several_runs = findings_table(workspace).several_runs or len(set(workspace.jobs.values())) > 1
    out = console()
    for cause in rows_in(causes.frame):
        severity = (cause["severity"], _SEVERITY_STYLES[cause["severity"]])
        text = f" {cause['rule']}{_place_of(cause, has_several_runs)}: {cause['message']}"
        out.print(Text.assemble(severity, one_line(text)), soft_wrap=True)
        for branch in (cause["explains"] or "").splitlines():
            indent = " " * (len(branch) - len(branch.lstrip()))
            out.print(f"  {indent}└ {one_line(branch.lstrip())}", style="dim", soft_wrap=True)
    if not len(causes):
        out.print("No findings.")
    if workspace.unread and not kind:
        out.print(one_line(unread_message(workspace.unread)), soft_wrap=True)


def _place_of(cause: Row, has_several_runs: bool) -> str:
    if cause["jobs"] > 1:
        return f" in {cause['job']}, such as {cause['run']}"
    message_names_file = cause["rule"] == "damaged_file"
    is_one_of_several_files = cause["job"] != cause["run"]
    if message_names_file or not (has_several_runs or is_one_of_several_files):
        return ""
    return f" in {cause['run']}"

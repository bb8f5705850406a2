"""`export`, `show` and `views`.

Whatever needs pandas is imported only after the reading, which would otherwise start late.
"""

from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.model.registry import kind_of_view, view_named
from tui.cli.flags import (
    Ascii,
    FormatName,
    InputSettings,
    Output,
    Paths,
    Selection,
    ViewName,
    with_input_settings,
    with_selection,
)
from tui.cli.messages import say

if TYPE_CHECKING:
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace


def _read_view(
    name: str, paths: list[str] | None, settings: InputSettings, selection: Selection
) -> "tuple[Workspace, Table]":
    """Reads the paths, and selects the view's rows. If the view has none, it says why."""
    from parsers.core.monitor import Monitor
    from tui.cli.inputs import progress_line, read_inputs

    if paths and "-" in paths:
        view_named(name)  # a wrong name is not to be found only when the job has ended
    workspace = read_inputs(paths, settings, kind_of_view(name))

    from parsers.core.tables.data import watched_by

    _, view = view_named(name)
    query = selection.query(view.sort)
    monitor = Monitor()
    with progress_line(monitor), watched_by(monitor):
        table = workspace.query(name, query)
    if view.empty and not len(workspace.whole(name, query)):
        say(view.empty)
    return workspace, table


@with_input_settings()
@with_selection
def export(
    view: ViewName,
    paths: Paths = None,
    output: Output = None,
    format_name: FormatName = None,
    *,
    settings: InputSettings,
    selection: Selection,
) -> None:
    """Write one view as CSV, JSON, Markdown or Parquet."""
    from tui.cli.output import write_table

    workspace, table = _read_view(view, paths, settings, selection)
    _, declared = view_named(view)
    write_table(table, output, format_name, workspace, specials=declared.exports)


@with_input_settings()
@with_selection
def show(
    view: ViewName, paths: Paths = None, ascii: Ascii = False, *, settings: InputSettings, selection: Selection
) -> None:
    """Print one view as a table, with its chart."""
    workspace, table = _read_view(view, paths, settings, selection)

    from tui.cli.printing import print_chart, print_rows
    from tui.text.glyphs import print_safely

    print_safely(ascii)
    kind, declared = view_named(view)
    print_rows(table, selection)
    print_chart(workspace.data(kind.name), declared, table)


def views(
    format_name: Annotated[str | None, typer.Option("--as", metavar="FORMAT", help="csv, json or md.")] = None,
) -> None:
    """List every view and column, with units and meaning."""
    from tui.cli.output import write_table
    from tui.cli.reference import column_table, print_views

    if format_name:
        write_table(column_table(), None, format_name)
    else:
        print_views()

"""`export`, `show` and `views`.

Whatever needs pandas is imported only after the reading, which would otherwise start late.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.model.registry import all_views, kind_of_view, view_named
from tui.cli.flags import (
    Ascii,
    FormatName,
    InputSettings,
    Output,
    Paths,
    Selection,
    ViewName,
    complete_view,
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
    monitor = Monitor()
    with progress_line(monitor), watched_by(monitor):
        whole = workspace.whole(name, selection.filter)
        table = selection.apply(whole)
    if view.empty and not len(whole):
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
    write_table(table, output, format_name, workspace, specials=() if selection.group_by else declared.exports)


@with_input_settings()
@with_selection
def show(
    view: ViewName, paths: Paths = None, ascii: Ascii = False, *, settings: InputSettings, selection: Selection
) -> None:
    """Print one view as a table, with its chart."""
    workspace, table = _read_view(view, paths, settings, selection)

    from parsers.core.tables.charts import groups_chart
    from tui.cli.printing import print_chart, print_rows
    from tui.text.glyphs import print_safely

    print_safely(ascii)
    kind, declared = view_named(view)
    print_rows(table, selection)
    if selection.group_by:
        declared = replace(declared, charts=(groups_chart,))
    print_chart(workspace.data(kind.name), declared, table)


def views(
    view: Annotated[
        str | None, typer.Argument(metavar="[VIEW]", help="Only this one.", autocompletion=complete_view)
    ] = None,
    format_name: Annotated[str | None, typer.Option("--as", metavar="FORMAT", help="csv, json or md.")] = None,
) -> None:
    """List the views and their columns, with units and meaning."""
    from tui.cli.output import write_table
    from tui.cli.reference import column_table, print_views

    chosen = all_views()
    if view:
        kind, declared = view_named(view)
        chosen = {f"{kind.name}.{declared.name}": declared}
    if format_name:
        write_table(column_table(chosen), None, format_name)
    else:
        print_views(chosen)

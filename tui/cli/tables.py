"""`export`, `show` and `views`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.model.registry import kind_of_view, view_named
from tui.cli.flags import Ascii, Paths, Reading, Selection, ViewName, with_reading, with_selection
from tui.cli.messages import say

if TYPE_CHECKING:
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace

Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")]
FormatName = Annotated[
    str | None, typer.Option("--as", metavar="FORMAT", help="csv, json, md or parquet. By default, FILE's extension.")
]


def _selected(view: str, paths: list[str] | None, reading: Reading, selection: Selection) -> "tuple[Workspace, Table]":
    from parsers.core.monitor import Monitor
    from tui.cli.inputs import progress_line, read_inputs

    workspace = read_inputs(paths, reading, kind_of_view(view))

    from parsers.core.tables.data import watched_by

    declared = view_named(view)[1]
    query, monitor = selection.query(declared.sort), Monitor()
    with progress_line(monitor), watched_by(monitor):
        table = workspace.query(view, query)
    if declared.empty and not len(workspace.whole(view, query)):
        say(declared.empty)
    return workspace, table


@with_reading()
@with_selection
def export(
    view: ViewName,
    paths: Paths = None,
    output: Output = None,
    format_name: FormatName = None,
    *,
    reading: Reading,
    selection: Selection,
) -> None:
    """Write one view as CSV, JSON, Markdown or Parquet."""
    from tui.cli.output import write_output

    workspace, table = _selected(view, paths, reading, selection)

    from tui.export.formats import choose_format, formats_for

    format = choose_format(formats_for(view_named(view)[1].exports), format_name, output)
    write_output(output, format.encode(table), workspace)


@with_reading()
@with_selection
def show(view: ViewName, paths: Paths = None, ascii: Ascii = False, *, reading: Reading, selection: Selection) -> None:
    """Print one view as a table, with its chart."""
    workspace, table = _selected(view, paths, reading, selection)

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
    from tui.cli.output import write_output
    from tui.cli.reference import column_table, print_views
    from tui.export.formats import choose_format, formats_for

    if format_name:
        write_output(None, choose_format(formats_for(), format_name, None).encode(column_table()))
    else:
        print_views()

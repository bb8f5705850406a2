"""`gpulens throughput`, in place of the EleutherAI cookbook's convert_to_csv.py."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from parsers.core.errors import GpulensError
from tui.cli.flags import InputSettings, with_input_settings

_ROWS_PRINTED = 20


@with_input_settings("throughput")
def report(
    path: Annotated[str | None, typer.Argument(metavar="[LOG]", help="The benchmark's log.")] = None,
    file_name: Annotated[str | None, typer.Option("--file_name", metavar="LOG", help="The same, as a flag.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output_file", "-o", metavar="CSV", help="Write here, not to stdout.")
    ] = None,
    *,
    settings: InputSettings,
) -> None:
    """Convert a sizing benchmark's log to CSV."""
    log = file_name or path
    if not log or (file_name and path):
        raise GpulensError("name one log: gpulens throughput LOG")

    from parsers.throughput.legacy import script_table
    from tui.cli.inputs import read_inputs
    from tui.cli.output import is_stdout, write_output
    from tui.cli.printing import print_findings, print_table
    from tui.export.formats import SCRIPT_CSV

    workspace = read_inputs([log], settings, "throughput")
    table = script_table(workspace.data("throughput"))
    write_output(output, SCRIPT_CSV.encode(table), workspace)
    if output and not is_stdout(output):
        first = replace(table, frame=table.frame.head(_ROWS_PRINTED))
        print_table(first, f"{len(first):,} of {len(table):,} rows")
        print_findings(workspace, "throughput")

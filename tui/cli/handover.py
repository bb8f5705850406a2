"""`report`."""

from typing import Annotated

import typer

from tui.cli.flags import InputSettings, Output, Paths, with_input_settings


@with_input_settings()
def report(
    paths: Paths = None,
    output: Output = None,
    format_name: Annotated[
        str | None, typer.Option("--as", metavar="FORMAT", help="html or md. By default, FILE's extension, or md.")
    ] = None,
    *,
    settings: InputSettings,
) -> None:
    """Write the jobs, findings, main tables and charts, as Markdown or one HTML file."""
    from tui.cli.inputs import read_inputs
    from tui.cli.output import write_output
    from tui.report.contents import report_of
    from tui.report.saving import writer_for

    write = writer_for(output, format_name)
    workspace = read_inputs(paths, settings, in_full=True)
    write_output(output, [write(report_of(workspace))], workspace)

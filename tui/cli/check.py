"""`check`: the findings, with an exit code that can fail a job."""

from enum import StrEnum
from typing import Annotated

import typer

from parsers.core.model.findings import SEVERITIES
from parsers.core.words import listed
from tui.cli.flags import FormatName, InputSettings, Output, Paths, with_input_settings
from tui.cli.messages import say


class FailingSeverity(StrEnum):
    """The choices of `--fail-on`."""

    error = "error"
    warning = "warning"


@with_input_settings()
def check(
    paths: Paths = None,
    fail_on: Annotated[
        FailingSeverity, typer.Option(help="Exit 1 on a finding at or above this level.")
    ] = FailingSeverity.error,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Also exit 1 if nothing was checked, or a file that may be a log is unread."),
    ] = False,
    output: Output = None,
    format_name: FormatName = None,
    *,
    settings: InputSettings,
) -> None:
    """Print the root causes, and exit 1 if a finding is serious. `--as md` lists every finding, for a ticket."""
    from parsers.core.tables.unread import stderrs_left_out, unread_message
    from tui.cli.inputs import read_inputs
    from tui.cli.output import even_if_unread, write_table
    from tui.cli.printing import findings_table, print_findings

    workspace = read_inputs(paths, settings)
    if left_out := stderrs_left_out(workspace.results):
        say(f"not named, and so not checked: {listed(left_out)}. A job's errors are often there")
    findings = findings_table(workspace)
    with even_if_unread():
        if output or format_name:
            write_table(findings, output, format_name, workspace)
            if workspace.unread:
                say(unread_message(workspace.unread))
        else:
            print_findings(workspace)

    failing = SEVERITIES[: SEVERITIES.index(fail_on.value) + 1]  # they are ordered from the worst
    if findings.frame["severity"].isin(failing).any():
        raise typer.Exit(1)
    if not workspace.kinds:
        say("no log of a known kind was found, so nothing was checked")
    if strict and (workspace.unread or not workspace.kinds):
        raise typer.Exit(1)

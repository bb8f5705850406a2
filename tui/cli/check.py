"""`check`: the findings, with an exit code that can fail a job."""

from enum import StrEnum
from typing import Annotated

import typer

from parsers.core.model.findings import SEVERITIES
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
    output: Output = None,
    format_name: FormatName = None,
    *,
    settings: InputSettings,
) -> None:
    """Print the findings, and exit 1 if one is serious. `--as md` pastes into a ticket."""
    from tui.cli.inputs import read_inputs
    from tui.cli.output import even_if_unread, write_table
    from tui.cli.printing import findings_table, print_finding_rows

    workspace = read_inputs(paths, settings)
    findings = findings_table(workspace)
    with even_if_unread():
        if output or format_name:
            write_table(findings, output, format_name, workspace)
        else:
            print_finding_rows(findings)

    failing = SEVERITIES[: SEVERITIES.index(fail_on.value) + 1]  # they are ordered from the worst
    if findings.frame["severity"].isin(failing).any():
        raise typer.Exit(1)
    if not workspace.kinds:
        say("no log of a known kind was found, so nothing was checked")

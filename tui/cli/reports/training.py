"""`gpulens training`, in place of NVIDIA's NVLOG analyzer.py."""

from pathlib import Path
from typing import Annotated

import typer

from tui.cli.flags import InputSettings, with_input_settings


@with_input_settings("training")
def report(
    path: Annotated[str, typer.Argument(metavar="FILE", help="The training log.")],
    json: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the JSON here.")] = None,
    worker: Annotated[int, typer.Option(metavar="N", min=0, help="The worker to report on.")] = 0,
    *,
    settings: InputSettings,
) -> None:
    """One worker's run, epochs and iterations in a training log, as JSON."""
    from parsers.core.tables.query import Query
    from parsers.training.legacy import analyzer_report, strict_json
    from tui.cli.inputs import read_inputs
    from tui.cli.output import write_output
    from tui.cli.printing import print_findings, print_table

    workspace = read_inputs([path], settings, "training")
    document = analyzer_report(workspace.data("training"), worker)
    write_output(json, [strict_json(document), b"\n"], workspace)
    stdout_is_free = json is not None and str(json) not in ("-", "/dev/stdout")
    if stdout_is_free:
        print_table(workspace.query("training.metrics", Query()))
        print_findings(workspace, "training")

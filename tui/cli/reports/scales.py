"""`gpulens scales`, in place of analyze_input_scale_log.py."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.errors import GpulensError, cause_of
from parsers.scales.options import PERCENTILES
from tui.cli import png
from tui.cli.flags import Reading, with_reading
from tui.cli.messages import say

if TYPE_CHECKING:
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace

_PLOTS = {"scale_cv": "scale_cv", "outlier_frac_3std": "scale_outlier_frac_3std", "kurtosis": "scale_kurtosis"}
_FIRST_PRINTED = ("layer", "count", "scale_cv")


class Mode(StrEnum):
    dynamic = "dynamic"
    provided = "provided"
    all = "all"


@with_reading("scales")
def report(
    path: Annotated[str | None, typer.Argument(metavar="[FILE]", help="The scale log.")] = None,
    input: Annotated[str | None, typer.Option("--input", metavar="FILE", help="The same, as a flag.")] = None,
    json: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the summary as JSON.")] = None,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write its rows as CSV.")] = None,
    format: Annotated[str, typer.Option(metavar="NAME", help="Only this format, or `all` to pool.")] = "nvfp4",
    mode: Annotated[Mode, typer.Option(help="Only this mode, or `all` to pool.")] = Mode.dynamic,
    plots_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where the three histograms go.")] = Path("plots"),
    *,
    reading: Reading,
) -> None:
    """Statistics of each layer in a scale log."""
    if not (log := input or path) or (input and path):
        raise GpulensError("name one scale log: gpulens scales FILE")

    import msgspec

    from parsers.core.tables.table import rows_in
    from parsers.scales.legacy import script_table
    from tui.cli.inputs import read_inputs
    from tui.cli.output import is_stdout, write_output
    from tui.cli.printing import print_findings, print_table
    from tui.export.formats import SCRIPT_CSV

    workspace = read_inputs([log], reading, "scales")
    data = workspace.data("scales")
    table = script_table(data, format.lower(), mode.value)
    if pooled := [name for name, value in (("formats", format.lower()), ("modes", mode)) if value == "all"]:
        say(f"each layer's row pools all {' and all '.join(pooled)}")
    if json:
        rows = list(rows_in(table.declared()))
        summary = {"format": format, "mode": mode.value, "percentiles": data.option(PERCENTILES), "layers": rows}
        write_output(json, [msgspec.json.format(msgspec.json.encode(summary)), b"\n"], workspace)
    if csv:
        write_output(csv, SCRIPT_CSV.encode(table), workspace)
    if png.can_draw():
        _draw_histograms(table, plots_dir, workspace)
    else:
        say(png.NEEDS_EXTRA)
    if not is_stdout(json) and not is_stdout(csv):
        print_table(replace(table, columns=tuple(sorted(table.columns, key=lambda c: c.name not in _FIRST_PRINTED))))
        print_findings(workspace, "scales")


def _draw_histograms(table: "Table", folder: Path, workspace: "Workspace") -> None:
    import numpy as np

    from tui.cli.output import write_output

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GpulensError(f"cannot make {folder}: {cause_of(error)}. Set --plots-dir") from None
    for name, column in _PLOTS.items():
        values = table.frame[column].to_numpy()
        values = values[np.isfinite(values)]
        # NumPy refuses more bins than there are numbers between nearly equal values.
        span = (values[0] - 0.5, values[0] + 0.5) if len(values) and np.allclose(values, values[0]) else None
        figure = png.new_figure(8, 5)
        axes = figure.subplots()
        axes.hist(values, bins=len(table), range=span)
        axes.set(xlabel=column, ylabel="layers", title=f"{column} of {len(table)} layers")
        write_output(folder / f"{name}_hist_{len(table)}.png", [png.png_bytes(figure)], workspace)

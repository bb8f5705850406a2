"""`gpulens scales`, in place of analyze_input_scale_log.py."""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.errors import GpulensError, cause_of
from parsers.scales.options import PERCENTILES
from tui.cli import png
from tui.cli.flags import InputSettings, with_input_settings
from tui.cli.messages import say

if TYPE_CHECKING:
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace

# The start of each picture's name, and the column that it shows.
_PLOTS = {"scale_cv": "scale_cv", "outlier_frac_3std": "scale_outlier_frac_3std", "kurtosis": "scale_kurtosis"}
_MAIN_COLUMNS = ("layer", "count", "scale_cv")


class Mode(StrEnum):
    dynamic = "dynamic"
    provided = "provided"
    all = "all"


@with_input_settings("scales")
def report(
    path: Annotated[str | None, typer.Argument(metavar="[FILE]", help="The scale log.")] = None,
    input: Annotated[str | None, typer.Option("--input", metavar="FILE", help="The same, as a flag.")] = None,
    json: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the summary as JSON.")] = None,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write its rows as CSV.")] = None,
    format: Annotated[str, typer.Option(metavar="NAME", help="Only this format, or `all` to pool.")] = "nvfp4",
    mode: Annotated[Mode, typer.Option(help="Only this mode, or `all` to pool.")] = Mode.dynamic,
    plots_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where the three histograms go.")] = Path("plots"),
    *,
    settings: InputSettings,
) -> None:
    """Statistics of each layer in a scale log."""
    log = input or path
    if not log or (input and path):
        raise GpulensError("name one scale log: gpulens scales FILE")

    from parsers.scales.legacy import script_table
    from tui.cli.inputs import read_inputs
    from tui.cli.output import is_stdout, write_output
    from tui.cli.printing import print_findings, print_table
    from tui.export.formats import SCRIPT_CSV

    workspace = read_inputs([log], settings, "scales")
    data = workspace.data("scales")
    table = script_table(data, format.lower(), mode.value)
    _say_what_is_pooled(format.lower(), mode)
    if json:
        parameters = {"format": format, "mode": mode.value, "percentiles": data.option(PERCENTILES)}
        write_output(json, [_json_summary(parameters, table), b"\n"], workspace)
    if csv:
        write_output(csv, SCRIPT_CSV.encode(table), workspace)
    if png.can_draw():
        _draw_histograms(table, plots_dir, workspace)
    else:
        say(png.NEEDS_EXTRA)
    if not is_stdout(json) and not is_stdout(csv):
        print_table(_main_columns_first(table))
        print_findings(workspace, "scales")


def _say_what_is_pooled(format: str, mode: Mode) -> None:
    pooled = []
    if format == "all":
        pooled.append("all formats")
    if mode == Mode.all:
        pooled.append("all modes")
    if pooled:
        say(f"each layer's row pools {' and '.join(pooled)}")


def _json_summary(settings: Mapping[str, object], table: "Table") -> bytes:
    import msgspec

    from parsers.core.tables.table import rows_in

    summary = {**settings, "layers": list(rows_in(table.declared()))}
    return msgspec.json.format(msgspec.json.encode(summary))


def _main_columns_first(table: "Table") -> "Table":
    main = [column for column in table.columns if column.name in _MAIN_COLUMNS]
    others = [column for column in table.columns if column.name not in _MAIN_COLUMNS]
    return replace(table, columns=(*main, *others))


def _draw_histograms(table: "Table", folder: Path, workspace: "Workspace") -> None:
    from tui.cli.output import write_output

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GpulensError(f"cannot make {folder}: {cause_of(error)}. Set --plots-dir") from None
    for name, column in _PLOTS.items():
        write_output(folder / f"{name}_hist_{len(table)}.png", [_histogram(table, column)], workspace)


def _histogram(table: "Table", column: str) -> bytes:
    import numpy as np

    values = table.frame[column].to_numpy()
    values = values[np.isfinite(values)]
    x_range = None
    # NumPy refuses more bins than there are numbers between nearly equal values.
    if len(values) and np.allclose(values, values[0]):
        x_range = (values[0] - 0.5, values[0] + 0.5)
    figure = png.new_figure(width=8, height=5)
    axes = figure.subplots()
    axes.hist(values, bins=len(table), range=x_range)
    axes.set(xlabel=column, ylabel="layers", title=f"{column} of {len(table)} layers")
    return png.png_bytes(figure)

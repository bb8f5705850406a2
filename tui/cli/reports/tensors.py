"""`gpulens tensors`, in place of VILA's visualize_distribution."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.errors import GpulensError
from tui.cli import png
from tui.cli.flags import InputSettings, Paths, with_input_settings
from tui.cli.messages import say

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace
    from parsers.tensors.legacy import ExactHistogram

_WIDTH_INCHES = 12
_TITLE_INCHES = 0.5
_ROW_INCHES = 2.5


@with_input_settings("tensors")
def report(
    paths: Paths = None,
    draw: Annotated[bool, typer.Option("--png", help="Write LAYER.png beside each dump.")] = False,
    bins: Annotated[int, typer.Option(metavar="N", min=1, max=100_000, help="Bins in each histogram.")] = 1000,
    *,
    settings: InputSettings,
) -> None:
    """Statistics and quantisation error of tensor dumps and checkpoints."""
    if draw and not png.can_draw():
        raise GpulensError(png.NEEDS_EXTRA)

    from parsers.core.tables.query import Query
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import print_findings, print_table

    workspace = read_inputs(paths, settings, "tensors")
    print_table(workspace.query("tensors.stats", Query()), "Tensors")
    errors = workspace.query("tensors.error", Query())
    if len(errors):
        print_table(errors, "Quantisation error, worst first")
    print_findings(workspace, "tensors")
    if draw:
        _write_pictures(workspace, bins)


def _write_pictures(workspace: "Workspace", bins: int) -> None:
    from parsers.core.words import counted
    from parsers.tensors.legacy import pictures
    from tui.cli.output import write_output

    data = workspace.data("tensors")
    undrawn = {result.source.name: result.source for result in data.results}
    written: set[Path] = set()
    for name, histograms in pictures(data, bins):
        source = undrawn.pop(name)
        if source.member or not Path(name).is_file():
            say(f"{name} is in an archive or a pipe, so there is no place for a picture beside it")
            continue
        path = Path(name).with_suffix(".png")
        if path in written:  # `x.pt` and `x.npy` would share one
            path = Path(f"{name}.png")
        written.add(path)
        write_output(path, [_picture(name, histograms)], workspace)
    if undrawn:
        say(f"no picture of {counted(len(undrawn), 'file')} with many tensors: the explorer charts each of those")


def _picture(title: str, histograms: "dict[str, ExactHistogram | None]") -> bytes:
    """A row for each tensor: its histogram in linear counts, and in log counts."""
    from tui.text.escaping import one_line

    figure = png.new_figure(_WIDTH_INCHES, _TITLE_INCHES + _ROW_INCHES * len(histograms))
    figure.suptitle(one_line(title), parse_math=False)
    grid = figure.subplots(len(histograms), 2, squeeze=False)
    for (name, histogram), row in zip(histograms.items(), grid, strict=True):
        for scale, axes in zip(("linear", "log"), row, strict=True):
            axes.set_title(f"{one_line(name)}, {scale} counts", parse_math=False)
            if histogram is None:
                axes.text(0.5, 0.5, "no values", horizontalalignment="center")
                axes.set_axis_off()
            else:
                axes.stairs(histogram.counts, histogram.edges, fill=True, edgecolor="C0", linewidth=0.5)
                axes.set(yscale=scale, xmargin=0)
    return png.png_bytes(figure)

"""`gpulens tensors`, in place of VILA's visualize_distribution."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.errors import GpulensError
from tui.cli import png
from tui.cli.flags import Paths, Reading, with_reading
from tui.cli.messages import say

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace
    from parsers.tensors.legacy import Binned


@with_reading("tensors")
def report(
    paths: Paths = None,
    draw: Annotated[bool, typer.Option("--png", help="Write LAYER.png beside each dump.")] = False,
    bins: Annotated[int, typer.Option(metavar="N", min=1, max=100_000, help="Bins in each histogram.")] = 1000,
    *,
    reading: Reading,
) -> None:
    """Statistics and quantisation error of tensor dumps and checkpoints."""
    if draw and not png.can_draw():
        raise GpulensError(png.NEEDS_EXTRA)

    from parsers.core.tables.query import Query
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import print_findings, print_table

    workspace = read_inputs(paths, reading, "tensors")
    print_table(workspace.query("tensors.stats", Query()), "Tensors")
    if len(error := workspace.query("tensors.error", Query())):
        print_table(error, "Quantisation error, worst first")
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
        path = Path(f"{name}.png") if path in written else path
        written.add(path)
        write_output(path, [_picture(name, histograms)], workspace)
    if undrawn:
        say(f"no picture of {counted(len(undrawn), 'file')} with many tensors: the explorer charts each of those")


def _picture(title: str, histograms: "dict[str, Binned | None]") -> bytes:
    from tui.text.escaping import one_line

    figure = png.new_figure(12, 0.5 + 2.5 * len(histograms))
    figure.suptitle(one_line(title), parse_math=False)
    grid = figure.subplots(len(histograms), 2, squeeze=False)
    for (name, binned), row in zip(histograms.items(), grid, strict=True):
        for scale, axes in zip(("linear", "log"), row, strict=True):
            axes.set_title(f"{one_line(name)}, {scale} counts", parse_math=False)
            if binned is None:
                axes.text(0.5, 0.5, "no values", horizontalalignment="center")
                axes.set_axis_off()
            else:
                axes.stairs(binned.counts, binned.edges, fill=True, edgecolor="C0", linewidth=0.5)
                axes.set(yscale=scale, xmargin=0)
    return png.png_bytes(figure)

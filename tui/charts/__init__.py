"""Draws figures as lines of text, for the screen and for `gpulens show`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rich.text import Text

from parsers.core.model import figures
from tui.charts import bars, heatmap, histogram, lines, timeline
from tui.charts.controls import Controls
from tui.charts.drawing import Drawing, nothing
from tui.text.escaping import one_line
from tui.text.fitting import wrapped

__all__ = ["Controls", "draw"]

_LEAST_WIDTH = 24
_LEAST_HEIGHT = 4


def draw(figure: figures.Figure, width: int, height: int, controls: Controls, corner: str = "") -> list[Text]:
    """At most `height` lines of at most `width` cells. The first is the title, with `corner` at its right end."""
    if width >= _LEAST_WIDTH and height >= _LEAST_HEIGHT:
        drawing = _DRAWERS[type(figure)](figure, width, height - 1, controls)
    else:
        drawing = nothing("No room: p enlarges.")
    title = _title(figure.title, drawing.notes, corner, width)
    result = [title, *drawing.lines][:height]
    for line in result:
        line.truncate(width)
    return result


def _title(title: str, notes: Sequence[str], corner: str, width: int) -> Text:
    """Where not all fits, the corner goes first. Then the name is cut, down to two fifths of the width."""
    details = "".join(f" · {one_line(note)}" for note in notes)
    name = Text(one_line(title), "bold")
    left_for_name = width - len(details) - len("─  ")
    name.truncate(max(width * 2 // 5, left_for_name), overflow="ellipsis")
    line = Text.assemble(("─ ", "dim"), name, details, " ")

    cells_left = width - line.cell_len
    ending = f" {corner} ─"
    if not corner or len(ending) >= cells_left:
        ending = ""
    line.append(ending.rjust(cells_left, "─"), "dim")
    line.truncate(width, overflow="ellipsis")
    return line


def _note(figure: figures.Note, width: int, height: int, controls: Controls) -> Drawing:
    text = wrapped(figure.text, width)
    if len(text) > height:
        text = [*text[: height - 1], Text("… i shows the rest", "dim")]
    return Drawing(text)


def _panels(figure: figures.Panels, width: int, height: int, controls: Controls) -> Drawing:
    starts = range(0, len(figure.figures), figure.columns)
    rows = [figure.figures[start : start + figure.columns] for start in starts]
    panel_width = (width + 1) // figure.columns - 1  # with a space between two panels
    panel_height = height // max(1, len(rows))
    panel_controls = replace(controls, log=0)
    result = []
    for row in rows:
        panels = [draw(panel, panel_width, panel_height, panel_controls) for panel in row]
        result += _side_by_side(panels, panel_width, panel_height)
    return Drawing(result)


def _side_by_side(panels: list[list[Text]], width: int, height: int) -> list[Text]:
    result = []
    for y in range(height):
        pieces = [panel[y] if y < len(panel) else Text() for panel in panels]
        for piece in pieces:
            piece.truncate(width, pad=True)
        result.append(Text(" ").join(pieces))
    return result


_DRAWERS: dict[type, Callable[[Any, int, int, Controls], Drawing]] = {
    figures.Histogram: histogram.draw,
    figures.OverlaidHistograms: histogram.draw_overlaid,
    figures.LineChart: lines.draw,
    figures.Bars: bars.draw,
    figures.Heatmap: heatmap.draw,
    figures.Timeline: timeline.draw,
    figures.Note: _note,
    figures.Panels: _panels,
}

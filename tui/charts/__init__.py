"""Draws figures as lines of text, for the screen and for `gpulens show`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rich.text import Text

from parsers.core.model import figures
from tui.charts import bars, heatmap, histogram, lines, timeline
from tui.charts.canvas import Controls, Drawing, nothing, wrapped
from tui.text.escaping import one_line

__all__ = ["Controls", "draw"]

_SMALLEST = (24, 3)


def draw(figure: figures.Figure, width: int, height: int, controls: Controls, corner: str = "") -> list[Text]:
    """At most `height` lines of at most `width` cells. The first is the title, with `corner` at its right end."""
    fits = width >= _SMALLEST[0] and height > _SMALLEST[1]
    drawing = _DRAWERS[type(figure)](figure, width, height - 1, controls) if fits else nothing("No room: p enlarges.")
    result = [_title(figure.title, drawing.details, corner, width), *drawing.lines][:height]
    for line in result:
        line.truncate(width)
    return result


def _title(title: str, details: str, corner: str, width: int) -> Text:
    """The figures matter more than the end of a long name, and both more than the corner."""
    details = f" · {one_line(details)}" if details else ""
    name = Text(one_line(title), "bold")
    name.truncate(max(width * 2 // 5, width - len(details) - 3), overflow="ellipsis")
    line = Text.assemble(("─ ", "dim"), name, details, " ")
    ending = f" {corner} ─" if corner and line.cell_len + len(corner) + 4 <= width else ""
    line.append(ending.rjust(width - line.cell_len, "─"), "dim")
    line.truncate(width, overflow="ellipsis")
    return line


def _note(figure: figures.Note, width: int, height: int, controls: Controls) -> Drawing:
    text = wrapped(figure.text, width)
    return Drawing(text if len(text) <= height else [*text[: height - 1], Text("… i shows the rest", "dim")])


def _panels(figure: figures.Panels, width: int, height: int, controls: Controls) -> Drawing:
    rows = [figure.figures[at : at + figure.columns] for at in range(0, len(figure.figures), figure.columns)]
    panel_width, panel_height = (width + 1) // figure.columns - 1, height // max(1, len(rows))
    result = []
    for row in rows:
        panels = [draw(panel, panel_width, panel_height, replace(controls, log=0)) for panel in row]
        for y in range(panel_height):
            cells = [panel[y] if y < len(panel) else Text() for panel in panels]
            for cell in cells:
                cell.truncate(panel_width, pad=True)
            result.append(Text(" ").join(cells))
    return Drawing(result)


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

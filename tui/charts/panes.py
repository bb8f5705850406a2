"""A figure under its title, and several figures arranged in the room that there is."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.text import Text

from parsers.core.model import figures
from parsers.core.model.figures import Figure
from tui.charts import bars, heatmap, histogram, lines, timeline, words
from tui.charts.controls import Controls
from tui.charts.curves import shared_notes
from tui.charts.drawing import Drawing, nothing
from tui.charts.packing import packed, shares_of
from tui.text.escaping import one_line
from tui.text.frames import framed, padded, rule

_LEAST_WIDTH = 24
_LEAST_HEIGHT = 4
_GRID_CELL = (38, 7)  # the smallest chart of a grid
_CELL_ASPECT = 4  # columns for each line of a chart that looks right


@dataclass(frozen=True)
class Arrangement:
    lines: list[Text]
    figures: list[Figure]
    controlled: int = 0  # the figure that takes the controls: the first that is not words
    stops: Sequence[float] = ()


def draw(figure: Figure, width: int, height: int, controls: Controls) -> list[Text]:
    """At most `height` lines of at most `width` cells. The first is the title."""
    return _pane(figure, width, height, controls, has_frame=False).lines


def arranged(candidates: Iterable[Figure], width: int, height: int, controls: Controls, has_frame: bool) -> Arrangement:
    """As many of the figures as the room allows."""
    bands = packed(iter(candidates), width, height, border=2 if has_frame else 1)
    shown = [slot.figure for band in bands for column in band for slot in column]
    controlled = next((number for number, figure in enumerate(shown) if not isinstance(figure, figures.Words)), 0)
    gap = "" if has_frame else " "
    result: list[Text] = []
    stops: Sequence[float] = ()
    for band in bands:
        columns: list[list[Text]] = []
        for slots, column_width in zip(band, shares_of(width, len(band), len(gap)), strict=True):
            columns.append([])
            for slot in slots:
                is_controlled = slot.figure is shown[controlled]
                own = controls if is_controlled else Controls(in_colour=controls.in_colour)
                pane = _pane(slot.figure, column_width, slot.height, own, has_frame)
                columns[-1] += padded(pane.lines, column_width, slot.height)
                if is_controlled:
                    stops = pane.stops
        result += [Text(gap).join(pieces) for pieces in zip(*columns, strict=False)]
    return Arrangement(result, shown, controlled, stops)


def _pane(figure: Figure, width: int, height: int, controls: Controls, has_frame: bool) -> Drawing:
    inner_width, inner_height = (width - 2, height - 2) if has_frame else (width, height - 1)
    least_height = 1 if isinstance(figure, figures.Words | figures.Bars) else _LEAST_HEIGHT - 1
    if inner_width >= _LEAST_WIDTH and inner_height >= least_height:
        drawing = _DRAWERS[type(figure)](figure, inner_width, inner_height, controls)
    else:
        drawing = nothing("No room: p enlarges.")
    top = rule(_title(figure.title, drawing.notes, width), Text(), width, "╭╮" if has_frame else "")
    result = framed(top, drawing.lines, width, height) if has_frame else [top, *drawing.lines]
    for line in result:
        line.truncate(width)
    return replace(drawing, lines=result[:height])


def _title(title: str, notes: Sequence[str], width: int) -> Text:
    """Where not all fits, the name is cut, down to two fifths of the width."""
    details = "".join(f" · {one_line(note)}" for note in notes)
    name = Text(one_line(title), "bold")
    name.truncate(max(1, width * 2 // 5, width - len(details) - len("╭─  ─╮")), overflow="ellipsis")
    return Text.assemble(name, details)


def _panels(figure: figures.Panels, width: int, height: int, controls: Controls) -> Drawing:
    shown, columns = figure.figures, figure.columns
    if columns is None:
        columns, most = _grid_for(len(shown), width, height)
        shown = shown[:most]
    rows = [shown[start : start + columns] for start in range(0, len(shown), columns)]
    own = controls if figure.columns is None else replace(controls, log=0)
    curves = [each for each in shown if isinstance(each, figures.LineChart)]
    key = lines.shared_legend(curves, width, controls) if len(curves) == len(shown) > 1 else None
    own = replace(own, in_a_grid=key is not None)
    result: list[Text] = [key] if key else []
    stops: Sequence[float] = ()
    for row, row_height in zip(rows, shares_of(height - len(result), len(rows)), strict=True):
        widths = shares_of(width, len(row), gap=1)
        panes = [_pane(each, size, row_height, own, has_frame=False) for each, size in zip(row, widths, strict=True)]
        stops = stops or panes[0].stops
        pieces = [padded(pane.lines, size, row_height) for pane, size in zip(panes, widths, strict=True)]
        result += [Text(" ").join(of_line) for of_line in zip(*pieces, strict=True)]
    notes = [f"{len(shown)} of {len(figure.figures)}"] if len(shown) < len(figure.figures) else []
    if key:
        notes += shared_notes(curves[0], own)
    return Drawing(result, notes, stops)


def _grid_for(count: int, width: int, height: int) -> tuple[int, int]:
    """The number of columns that makes the charts largest, and how many charts fit."""
    most_columns, most_rows = max(1, width // _GRID_CELL[0]), max(1, height // _GRID_CELL[1])
    count = min(count, most_columns * most_rows)
    possible = range(math.ceil(count / most_rows), most_columns + 1)
    columns = max(possible, key=lambda each: min(width / each, _CELL_ASPECT * height / math.ceil(count / each)))
    return columns, count


_DRAWERS: dict[type, Callable[[Any, int, int, Controls], Drawing]] = {
    figures.Histogram: histogram.draw,
    figures.OverlaidHistograms: histogram.draw_overlaid,
    figures.LineChart: lines.draw,
    figures.Bars: bars.draw,
    figures.Heatmap: heatmap.draw,
    figures.Timeline: timeline.draw,
    figures.Note: words.draw,
    figures.Tree: words.draw,
    figures.Quotation: words.draw_quotation,
    figures.Panels: _panels,
}

"""Curves. L makes the y axis logarithmic; + and - change the smoothing."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from parsers.core.model.figures import MOST_SERIES, Array, LineChart, Series
from parsers.core.quantities import quantity
from tui.charts.axes import brief
from tui.charts.controls import Controls
from tui.charts.curves import Curve, Curves
from tui.charts.dots import BRAILLE, WHOLE_CELLS, cells_of, coinciding_share, dots_of
from tui.charts.drawing import POINTS, Drawing, colour_numbers, legend, nothing
from tui.charts.plot import Plot, canvas_rows, y_labels
from tui.text.styles import FAINT, GOOD, series_colour

_COINCIDING_SHARE = 0.5  # of the columns, from which the chart says that two curves overlap
_HIGHLIGHT = "◆"
_READ_OUT_DIGITS = 4


@np.errstate(all="ignore")
def draw(figure: LineChart, width: int, height: int, controls: Controls) -> Drawing:
    chart = Curves.of(figure, controls)
    if chart is None:
        return nothing("No positive values for a log axis: press L." if controls.log_y else "No finite values.")
    needs_names = len(chart.curves) > 1 and not controls.in_a_grid
    has_legend = needs_names or figure.highlights is not None or controls.cursor is not None
    rows = canvas_rows(height, [mark for mark in chart.marks if chart.x_axis.holds(mark.x)], has_legend)
    plot = Plot(width, rows, _y_labels(chart, rows), chart.x_axis, chart.marks)
    for threshold in figure.thresholds:
        if chart.y_axis.holds(threshold.x):
            plot.threshold(threshold, chart.y_axis)
    cursor_x = None if controls.cursor is None else chart.whole_x_axis.value(controls.cursor)
    if cursor_x is not None:
        plot.vertical_line(chart.x_axis.cell_of(cursor_x, plot.columns), "│", "bold")

    are_few_points = not figure.joined and sum(len(series.x) for series in figure.series) <= plot.columns
    in_braille = (controls.in_colour or len(chart.curves) == 1) and not are_few_points
    coinciding = _draw_curves(plot, chart, figure, in_braille)
    notes = [] if controls.in_a_grid else [*chart.notes, *coinciding]
    if controls.in_a_grid and chart.y_axis.log:
        notes.append("log")
    if figure.highlights:
        _draw_highlights(plot, chart, figure.highlights)

    lines = plot.lines()
    if has_legend:
        lines.append(_legend(figure, chart, "━" if in_braille else POINTS, cursor_x, width))
    return Drawing(lines, notes, _stops(chart, plot.columns))


def shared_legend(charts: Sequence[LineChart], width: int, controls: Controls) -> Text | None:
    """One legend for several charts, if they have the same series on the same x axis."""
    if len({(chart.x_label, *((each.label, each.colour) for each in chart.series)) for chart in charts}) != 1:
        return None
    shown = charts[0].series[:MOST_SERIES]
    colours = colour_numbers([series.colour for series in shown])
    labels = [series.label for series in shown]
    return legend(labels, "━" if controls.in_colour else POINTS, width, colours)


def _y_labels(chart: Curves, rows: int) -> dict[int, str]:
    """A start that is off the chart stands at that end of the axis, behind an arrow."""
    labels = y_labels(chart.y_axis, rows)
    if chart.clipped_start is not None:
        row, arrow = (rows - 1, "↑") if chart.clipped_start > chart.y_axis.high else (0, "↓")
        labels[row] = arrow + brief(chart.clipped_start, chart.y_axis.unit)
    return labels


def _draw_curves(plot: Plot, chart: Curves, figure: LineChart, in_braille: bool) -> list[str]:
    """Returns a note if others coincide with the first."""
    resolution = BRAILLE if in_braille else WHOLE_CELLS
    width, height = plot.columns * resolution.across, plot.rows * resolution.down
    dots = [dots_of(curve, chart, width, height, figure.joined) for curve in chart.curves]
    for cell in cells_of(dots, resolution):
        glyph = cell.braille if in_braille else POINTS[cell.curve]
        plot.put(cell.column, cell.row, glyph, series_colour(chart.curves[cell.curve].colour))
    coincide = [coinciding_share(dots[0], other, resolution) > _COINCIDING_SHARE for other in dots[1:]]
    if not figure.joined or not any(coincide):
        return []
    return ["curves overlap" if all(coincide) else "some overlap"]


def _draw_highlights(plot: Plot, chart: Curves, points: Series) -> None:
    for x, y in zip(points.x, points.y, strict=True):
        if chart.x_axis.holds(x) and chart.y_axis.holds(y):
            plot.put(chart.x_axis.cell_of(x, plot.columns), chart.y_axis.cell_of(y, plot.rows), _HIGHLIGHT, GOOD)


def _legend(figure: LineChart, chart: Curves, glyphs: str, cursor_x: float | None, width: int) -> Text:
    """With a cursor, it also has each curve's value there."""
    line = Text()
    values = []
    if cursor_x is not None:
        place = quantity(cursor_x, figure.x_unit, _READ_OUT_DIGITS)
        line = Text.assemble((f" {figure.x_label} ", FAINT), (place, "bold"), " ")
        values = [_value_at(curve, cursor_x, figure.unit) for curve in chart.curves]
    labels = [curve.label for curve in chart.curves]
    if values or len(labels) > 1:
        line += legend(labels, glyphs, width - line.cell_len, [curve.colour for curve in chart.curves], values)
    if figure.highlights:
        line += Text.assemble(" ", (_HIGHLIGHT, GOOD), f" {figure.highlights.label}")
    return line


def _value_at(curve: Curve, x: float, unit: str) -> str:
    """The value of the nearest point, with ≈ if that is not at x. After a restart, that of the last attempt."""
    for stretch in reversed(curve.stretches):
        nearest = np.argmin(np.abs(stretch.x - x))
        value = quantity(stretch.y[nearest], unit, _READ_OUT_DIGITS)
        if np.isclose(stretch.x[nearest], x, rtol=1e-9):
            return value
        if stretch.x[0] < x < stretch.x[-1]:
            return f"≈{value}"
    return "–"


def _stops(chart: Curves, columns: int) -> list[float]:
    """For each column, the point of the first curve there that lies furthest from its middle: a spike can be read."""
    stretches = next((curve.stretches for curve in chart.curves if curve.stretches), [])
    if not stretches:
        return []
    x: Array = np.concatenate([stretch.x for stretch in stretches])
    y: Array = np.concatenate([stretch.y for stretch in stretches])
    cells = (np.nan_to_num(chart.x_axis.position(x)).clip(0, 1) * columns).astype(int)
    means = np.bincount(cells, y) / np.bincount(cells)
    distances = np.nan_to_num(np.abs(y - means[cells]))
    furthest = np.zeros(len(means))
    np.maximum.at(furthest, cells, distances)
    candidates = np.flatnonzero(distances == furthest[cells])
    _, first = np.unique(cells[candidates], return_index=True)
    stops: list[float] = chart.whole_x_axis.position(x[candidates[first]]).tolist()
    return stops

"""Histograms. L steps through log counts, log values and both; + and - change the bins."""

import math

import numpy as np
from rich.text import Text

from parsers.core.model.figures import MOST_SERIES, Array, Histogram, OverlaidHistograms
from parsers.core.quantities import SHARE, quantity
from tui.charts.axes import Axis
from tui.charts.bins import BINS_PER_ROOT, Sample, axis_for, count_axis, has_heavy_tail, log_notes, wants_log_counts
from tui.charts.controls import Controls
from tui.charts.drawing import POINTS, Drawing, colour_numbers, legend, nothing, style_of, zoom_notes
from tui.charts.plot import USUAL_INDENT, Plot, canvas_rows, y_labels
from tui.text.small_charts import RISING
from tui.text.styles import ACCENT, series_colour

_BIN_WIDTHS = (1, 2, 3, 4, 6, 9, 14)  # in cells; + and - step through them
_WIDEST_DEFAULT_BIN = _BIN_WIDTHS.index(4)


@np.errstate(all="ignore")
def draw(figure: Histogram, width: int, height: int, controls: Controls) -> Drawing:
    log_values = controls.log_x != has_heavy_tail(figure)
    sample = Sample.of(figure, log_values)
    if not len(sample.values):
        return nothing("No positive values for a log axis: press L." if log_values else "No values.")
    axis = axis_for(figure, [sample], log_values).part(controls.pan, controls.visible_share)
    bins = _bin_count(sample.size, width, controls.level)
    counts = sample.counts(axis, bins, only_in_view=controls.zoom > 0)
    log_counts = wants_log_counts(counts) if figure.log_counts is None else figure.log_counts
    if controls.log_y:
        log_counts = not log_counts

    cursor = controls.cell_of_cursor(bins)
    marks = [mark for mark in figure.marks if axis.holds(mark.x)]
    rows = canvas_rows(height, marks, has_legend=cursor is not None)
    y_axis = count_axis(counts.max(), log_counts)
    plot = Plot(width, rows, y_labels(y_axis, rows), axis, marks)
    colours = {axis.cell_of(mark.x, plot.columns): style_of(mark) for mark in marks if mark.role == "warning"}
    for column, number in enumerate(_bin_of_each_column(bins, plot.columns)):
        colour = "bold" if number == cursor else colours.get(column, ACCENT)
        _draw_column(plot, column, _height(counts[number], y_axis), colour)

    lines = plot.lines()
    if cursor is not None:
        read_out = f"{counts[cursor]:,.0f} values, {counts[cursor] / sample.size:.2%}"
        lines.append(Text.assemble(f" {_range_of(cursor, bins, axis)}: ", (read_out, "bold")))
    notes = [figure.summary or sample.summary(figure.unit), *log_notes(log_counts, log_values), *zoom_notes(controls)]
    if controls.level:
        notes.append(f"{bins} bins")
    return Drawing(lines, notes + sample.notes, _stops(counts, controls))


@np.errstate(all="ignore")
def draw_overlaid(figure: OverlaidHistograms, width: int, height: int, controls: Controls) -> Drawing:
    """Each as shares of its own total. They take turns at the columns, so that none hides another."""
    members = dict(list(figure.members.items())[:MOST_SERIES])
    log_values = controls.log_x != all(map(has_heavy_tail, members.values()))
    by_label = {label: Sample.of(member, log_values) for label, member in members.items()}
    by_label = {label: sample for label, sample in by_label.items() if len(sample.values)}
    samples = list(by_label.values())
    if not samples:
        return nothing("No values.")
    first = next(iter(members.values()))
    axis = axis_for(first, samples, log_values).part(controls.pan, controls.visible_share)
    bins = _bin_count(min(sample.size for sample in samples), width, controls.level)
    bins = max(2, min(bins, (width - USUAL_INDENT) // (len(samples) + 1)))  # so that each bin has a column for each
    shares = np.array([sample.counts(axis, bins, controls.zoom > 0) / sample.size for sample in samples])

    rows = canvas_rows(height, has_legend=True)
    y_axis = count_axis(shares.max(), log=False, unit=SHARE)
    if controls.log_y and shares.any():
        y_axis = Axis.around(shares[shares > 0].min() / 2, shares.max(), log=True, unit=SHARE)
    plot = Plot(width, rows, y_labels(y_axis, rows), axis)
    colours = colour_numbers([members[label].colour for label in by_label])
    for column, number in enumerate(_bin_of_each_column(bins, plot.columns)):
        member = column % len(samples)
        glyph = None if controls.in_colour else POINTS[member]
        _draw_column(plot, column, _height(shares[member, number], y_axis), series_colour(colours[member]), glyph)

    notes = [*log_notes(controls.log_y, log_values), *zoom_notes(controls)]
    values = [sample.summary(first.unit) for sample in samples]
    if (cursor := controls.cell_of_cursor(bins)) is not None:
        notes.append(_range_of(cursor, bins, axis))
        values = [f"{share:.2%}" for share in shares[:, cursor]]
    key = legend(list(by_label), "█" if controls.in_colour else POINTS, width, colours, values)
    return Drawing([*plot.lines(), key], notes, _stops(shares.sum(axis=0), controls))


def _bin_count(size: int, width: int, level: int) -> int:
    """The number of bins for so many values, with each bin a whole number of cells wide."""
    columns = width - USUAL_INDENT
    possible_counts = columns / np.array(_BIN_WIDTHS)
    nearest = int(np.argmin(np.abs(possible_counts - BINS_PER_ROOT * np.sqrt(size))))
    default = min(nearest, _WIDEST_DEFAULT_BIN)
    chosen = int(np.clip(default - level, 0, len(_BIN_WIDTHS) - 1))
    return max(2, columns // _BIN_WIDTHS[chosen])


def _bin_of_each_column(bins: int, columns: int) -> Array:
    return np.arange(columns) * bins // columns


def _height(count: float, axis: Axis) -> float:
    return float(axis.position(count).clip(0, 1)) if count > 0 else 0


def _draw_column(plot: Plot, column: int, height: float, colour: str, glyph: str | None = None) -> None:
    eighths = math.ceil(height * plot.rows * 8)  # rounding up keeps a single outlier visible
    for row in range(math.ceil(eighths / 8)):
        plot.put(column, row, glyph or RISING[min(8, eighths - 8 * row)], colour)


def _stops(counts: Array, controls: Controls) -> list[float]:
    return controls.stops_in(np.flatnonzero(counts).tolist(), len(counts))


def _range_of(number: int, bins: int, axis: Axis) -> str:
    low, high = (quantity(axis.value(edge / bins), axis.unit) for edge in (number, number + 1))
    return f"{low} to {high}"

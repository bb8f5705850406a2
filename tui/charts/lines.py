"""Curves. L makes the y axis logarithmic; + and - change the smoothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array, LineChart, Mark, Series
from tui.charts.axes import Axis, can_be_placed, distinct_labels
from tui.charts.controls import Controls
from tui.charts.drawing import COLOURS, POINTS, Drawing, legend, nothing
from tui.charts.plot import Plot, canvas_rows
from tui.text.cells import short_paths

_MOST_RESTARTS = 50  # where x goes back more often, the points are sorted instead
_WINDOW_GROWTH = 3  # each press of + averages so many times more points
_ROWS_PER_LABEL = 5
# A cell has so many Braille dots.
_DOTS_ACROSS = 2
_DOTS_DOWN = 4
# Only one curve can have Braille's finer dots and still be told apart without colour.
_LEGEND_GLYPHS = "⠶" + POINTS[1:]


@dataclass(frozen=True)
class _Stretch:
    """Points of one series in which x never goes back."""

    x: Array
    y: Array


@np.errstate(all="ignore")
def draw(figure: LineChart, width: int, height: int, controls: Controls) -> Drawing:
    log_y = controls.log_y
    window = _WINDOW_GROWTH ** max(0, controls.level) if figure.joined else 1
    shown = figure.series[: len(POINTS)]
    curves = [_stretches(series, figure.log_x, log_y, window) for series in shown]
    stretches = [stretch for curve in curves for stretch in curve]
    if not stretches:
        return nothing("No positive values for a log axis: press L." if log_y else "No finite values.")
    marks = [*figure.marks, *_first_gap(shown[0])]
    x_axis = _x_axis(stretches, marks, figure.log_x)
    y_axis = _y_axis(stretches, log_y)

    has_legend = len(shown) > 1
    rows = canvas_rows(height, marks, has_legend)
    plot = Plot(width, rows, _y_labels(y_axis, rows), x_axis, marks)
    _draw_curves(plot, curves, x_axis, y_axis, figure.joined)
    lines = plot.lines
    if has_legend:
        names = short_paths(series.label for series in shown)
        lines.append(legend([names[series.label] for series in shown], _LEGEND_GLYPHS, width))

    notes = [f"by {figure.x_label}"]
    if log_y:
        notes.append("log")
    if window > 1:
        notes.append(f"mean of {window:,}")
    if len(shown) < len(figure.series):
        notes.append(f"{len(shown)} of {len(figure.series)} shown")
    return Drawing(lines, notes)


def smoothed(values: Array, window: int) -> Array:
    """A centred mean, which does not shift a spike in time."""
    if window <= 1:
        return values
    return pd.Series(values).rolling(window, center=True, min_periods=1).mean().to_numpy()


def _stretches(series: Series, log_x: bool, log_y: bool, window: int) -> list[_Stretch]:
    """The points that can be drawn, cut where x goes back, so that a restart is no line across the chart."""
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    usable = np.isfinite(x) & np.isfinite(y)
    if log_x:
        usable &= x > 0
    if log_y:
        usable &= y > 0
    x, y = x[usable], y[usable]
    if not len(x):
        return []
    restarts = np.flatnonzero(x[1:] < x[:-1]) + 1
    if len(restarts) > _MOST_RESTARTS:
        order = np.argsort(x, kind="stable")
        return [_Stretch(x[order], smoothed(y[order], window))]
    pieces = zip(np.split(x, restarts), np.split(y, restarts), strict=True)
    return [_Stretch(xs, smoothed(ys, window)) for xs, ys in pieces]


def _first_gap(series: Series) -> list[Mark]:
    """A mark at the first value that is not finite, if there is one."""
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    gaps = np.flatnonzero(np.isfinite(x) & ~np.isfinite(y))
    if not len(gaps):
        return []
    return [Mark(x[gaps[0]], f"not finite ({len(gaps):,})")]


def _x_axis(stretches: Sequence[_Stretch], marks: Sequence[Mark], log: bool) -> Axis:
    extent = [mark.x for mark in marks if can_be_placed(mark.x, log)]
    for stretch in stretches:
        extent += [stretch.x[0], stretch.x[-1]]
    return Axis.around(min(extent), max(extent), log)


def _y_axis(stretches: Sequence[_Stretch], log: bool) -> Axis:
    low = min(stretch.y.min() for stretch in stretches)
    high = max(stretch.y.max() for stretch in stretches)
    return Axis.around(low, high, log)


def _y_labels(axis: Axis, rows: int) -> dict[int, str]:
    """Labels for the bottom row, the top row, and a few between them."""
    evenly_spaced = np.linspace(0, rows - 1, 2 + rows // _ROWS_PER_LABEL)
    labelled = sorted({round(row) for row in evenly_spaced})
    labels = distinct_labels([axis.value(row / (rows - 1)) for row in labelled])
    return dict(zip(labelled, labels, strict=True))


def _draw_curves(plot: Plot, curves: Sequence[Sequence[_Stretch]], x_axis: Axis, y_axis: Axis, joined: bool) -> None:
    with plot.canvas() as canvas:
        stroke = canvas.plot if joined else canvas.scatter
        # Backwards, so that the first series lies on top.
        for number, curve in reversed(list(enumerate(curves))):
            dense = sum(len(stretch.x) for stretch in curve) > plot.columns
            marker = "braille" if number == 0 and (joined or dense) else POINTS[number]
            for stretch in curve:
                xs = _in_cells(stretch.x, x_axis, plot.columns)
                ys = _in_cells(stretch.y, y_axis, plot.rows)
                kept = _extremes(xs, ys) if joined else _one_for_each_dot(xs, ys, plot.rows)
                stroke(xs[kept].tolist(), ys[kept].tolist(), marker=marker, color=COLOURS[number])


def _in_cells(values: Array, axis: Axis, cells: int) -> Array:
    """The values as coordinates on the canvas. plotext would draw every cell of a line to a point far outside."""
    coordinates: Array = np.clip(np.nan_to_num(axis.position(values)), 0, 1) * (cells - 1)
    return coordinates


def _extremes(xs: Array, ys: Array) -> Array:
    """The indices of both ends, and of the lowest and highest point in each column of dots, so that a spike stays."""
    dot_columns = (xs * _DOTS_ACROSS).astype(int)
    starts = np.flatnonzero(np.r_[True, dot_columns[1:] != dot_columns[:-1]])
    sizes = np.diff(np.append(starts, len(ys)))
    kept = [np.array([0, len(ys) - 1])]
    for extreme in (np.minimum, np.maximum):
        hits = np.flatnonzero(ys == np.repeat(extreme.reduceat(ys, starts), sizes))
        first_hit_in_each_column = hits[np.searchsorted(hits, starts)]
        kept.append(first_hit_in_each_column)
    return np.unique(np.concatenate(kept))


def _one_for_each_dot(xs: Array, ys: Array, rows: int) -> Array:
    """The index of the first point that falls on each dot."""
    dot_columns = (xs * _DOTS_ACROSS).astype(int)
    dot_rows = (ys * _DOTS_DOWN).astype(int)
    _, first = np.unique(dot_columns * rows * _DOTS_DOWN + dot_rows, return_index=True)
    return first

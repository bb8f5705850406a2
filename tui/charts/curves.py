"""Which points of a line chart are shown, and on which axes. The terminal and the report both draw from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from parsers.core.model.figures import MOST_SERIES, Array, LineChart, Mark, Series
from parsers.core.quantities import SECONDS_IN
from parsers.core.words import short_paths
from tui.charts.axes import Axis, brief, can_be_placed
from tui.charts.controls import Controls
from tui.charts.drawing import colour_numbers, zoom_notes

_MOST_RESTARTS = 50  # where x goes back more often, the points are sorted instead
_MOST_GAPS = 50  # more are too small to be seen
_WINDOW_GROWTH = 3  # each press of + averages so many times more points
_SAMPLE_SIZE = 100
_WARM_UP_POINTS = 2
_FEWEST_POINTS_AFTER_WARM_UP = 6
_HEAVY_TAIL = 50  # the top of the curves over their median, from which the y axis is logarithmic
_TOP_PERCENTILE = 95  # so that a spike is no tail


@dataclass(frozen=True)
class Stretch:
    """Points of one series in which x never goes back."""

    x: Array
    y: Array


@dataclass(frozen=True)
class Curve:
    label: str
    colour: int
    stretches: list[Stretch]


@dataclass(frozen=True)
class Curves:
    curves: list[Curve]
    whole_x_axis: Axis
    x_axis: Axis  # the part in view
    y_axis: Axis
    marks: list[Mark]
    notes: list[str]
    clipped_start: float | None  # a first value that is off the chart

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, figure: LineChart, controls: Controls) -> "Curves | None":
        """None if there is no point to draw."""
        shown = figure.series[:MOST_SERIES]
        log_y = controls.log_y != _has_heavy_tail(shown)
        window = _window(figure, controls)
        marks = [*figure.marks, *_first_gaps(shown)]
        whole_extent = [series.x[0] for series in shown if len(series.x)] + [mark.x for mark in marks]
        clipped_start = None
        if figure.has_warm_up and not controls.zoom and not log_y:
            shown, clipped_start = _without_warm_up(shown)

        names = short_paths(series.label for series in shown) if len(shown) > 1 else {}
        colours = colour_numbers([series.colour for series in shown])
        curves = [
            Curve(names.get(series.label, series.label), colour, _stretches(series, figure.log_x, log_y, window))
            for series, colour in zip(shown, colours, strict=True)
        ]
        if not _all_stretches(curves):
            return None
        whole_x_axis = _x_axis(_all_stretches(curves), whole_extent, figure)
        x_axis = whole_x_axis.part(controls.pan, controls.visible_share)
        if controls.zoom:
            curves = [replace(curve, stretches=_in_view(curve.stretches, x_axis, figure.joined)) for curve in curves]

        notes = shared_notes(figure, controls)
        if clipped_start is not None:
            notes.append(f"start at {brief(clipped_start, figure.unit)} clipped")
        if log_y:
            notes.append("log")
        y_axis = _y_axis(_all_stretches(curves), figure, log_y)
        return cls(curves, whole_x_axis, x_axis, y_axis, marks, notes, clipped_start)


def shared_notes(figure: LineChart, controls: Controls) -> list[str]:
    """The notes that do not depend on the values, and so hold for a whole grid."""
    notes = [f"by {figure.x_label}", *zoom_notes(controls)]
    if (window := _window(figure, controls)) > 1:
        notes.append(f"mean of {window:,}")
    if len(figure.series) > MOST_SERIES:
        notes.append(f"{MOST_SERIES} of {len(figure.series)} shown")
    return notes


def _window(figure: LineChart, controls: Controls) -> int:
    """How many points are averaged."""
    window: int = _WINDOW_GROWTH ** max(0, controls.level)
    return window if figure.joined else 1


def smoothed(values: Array, window: int) -> Array:
    """A centred mean, which does not shift a spike in time."""
    if window <= 1:
        return values
    return pd.Series(values).rolling(window, center=True, min_periods=1).mean().to_numpy()


def extremes(columns: Array, ys: Array) -> Array:
    """The indices of the first, last, lowest and highest point in each column, which alone shape a line."""
    starts = np.flatnonzero(np.r_[True, columns[1:] != columns[:-1]])
    sizes = np.diff(np.append(starts, len(ys)))
    kept = [starts, starts + sizes - 1]
    for extreme in (np.minimum, np.maximum):
        hits = np.flatnonzero(ys == np.repeat(extreme.reduceat(ys, starts), sizes))
        first_hit_in_each_column = hits[np.searchsorted(hits, starts)]
        kept.append(first_hit_in_each_column)
    return np.unique(np.concatenate(kept))


def _all_stretches(curves: Sequence[Curve]) -> list[Stretch]:
    return [stretch for curve in curves for stretch in curve.stretches]


def _has_heavy_tail(shown: Sequence[Series]) -> bool:
    values = np.concatenate([np.zeros(0), *(np.asarray(series.y, float) for series in shown)])
    values = values[np.isfinite(values)]
    if not len(values) or values.min() <= 0:
        return False
    median, top = np.percentile(values, [50, _TOP_PERCENTILE], method="lower")
    return bool(top > _HEAVY_TAIL * median)


def _without_warm_up(shown: Sequence[Series]) -> tuple[Sequence[Series], float | None]:
    """Leaves out first values that lie further from the rest than the rest's own range, and gives the first of them."""
    later = [np.asarray(series.y, float)[_WARM_UP_POINTS:] for series in shown]
    rest = np.concatenate([np.zeros(0), *later])
    rest = rest[np.isfinite(rest)]
    if len(rest) < _FEWEST_POINTS_AFTER_WARM_UP * len(shown) or not shown or not np.ptp(rest):
        return shown, None
    low, high = rest.min() - np.ptp(rest), rest.max() + np.ptp(rest)
    kept, left_out = [], []
    for series in shown:
        first = np.asarray(series.y[:_WARM_UP_POINTS], float)
        skipped = int(np.cumprod(np.isfinite(first) & ((first < low) | (first > high))).sum())
        kept.append(replace(series, x=series.x[skipped:], y=series.y[skipped:]))
        left_out += first[:skipped].tolist()
    return kept, next(iter(left_out), None)


def _stretches(series: Series, log_x: bool, log_y: bool, window: int) -> list[Stretch]:
    """The points that can be drawn, cut at a restart and at values that are not finite: no line bridges those."""
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    usable = np.isfinite(x) & np.isfinite(y)
    if log_x:
        usable &= x > 0
    if log_y:
        usable &= y > 0
    gaps_so_far = np.cumsum(~np.isfinite(y))[usable]
    x, y = x[usable], y[usable]
    if not len(x):
        return []
    restarts = np.flatnonzero(x[1:] < x[:-1]) + 1
    if len(restarts) > _MOST_RESTARTS:
        order = np.argsort(x, kind="stable")
        return [Stretch(x[order], smoothed(y[order], window))]
    gaps = np.flatnonzero(np.diff(gaps_so_far)) + 1
    cuts = np.union1d(restarts, gaps) if len(gaps) <= _MOST_GAPS else restarts
    pieces = zip(np.split(x, cuts), np.split(y, cuts), strict=True)
    return [Stretch(xs, smoothed(ys, window)) for xs, ys in pieces]


def _in_view(stretches: Sequence[Stretch], axis: Axis, joined: bool) -> list[Stretch]:
    """The points in view. A line also gets one where it crosses an edge."""
    low, high = axis.value(0), axis.value(1)
    result = []
    for stretch in stretches:
        inside = (stretch.x >= low) & (stretch.x <= high)
        edges = np.array([edge for edge in (low, high) if joined and stretch.x[0] < edge < stretch.x[-1]])
        x = np.append(stretch.x[inside], edges)
        y = np.append(stretch.y[inside], np.interp(edges, stretch.x, stretch.y))
        if len(x):
            order = np.argsort(x, kind="stable")
            result.append(Stretch(x[order], y[order]))
    return result


def _first_gaps(shown: Sequence[Series]) -> list[Mark]:
    """A mark at each series' first value that is not finite."""
    names = short_paths(series.label for series in shown)
    marks = []
    for series in shown:
        x, y = np.asarray(series.x, float), np.asarray(series.y, float)
        gaps = np.flatnonzero(np.isfinite(x) & ~np.isfinite(y))
        if len(gaps):
            whose = f" in {names[series.label]}" if len(shown) > 1 else ""
            marks.append(Mark(x[gaps[0]], f"not finite ({len(gaps):,}){whose}", "error"))
    return marks


def _x_axis(stretches: Sequence[Stretch], places: Sequence[float], figure: LineChart) -> Axis:
    extent = [place for place in places if can_be_placed(place, figure.log_x)]
    for stretch in stretches:
        extent += [stretch.x[0], stretch.x[-1]]
    axis = Axis.around(min(extent), max(extent), figure.log_x, unit=figure.x_unit)
    counts_things = not figure.x_unit and all(not (stretch.x[:_SAMPLE_SIZE] % 1).any() for stretch in stretches)
    return replace(axis, whole_numbers=counts_things)


def _y_axis(stretches: Sequence[Stretch], figure: LineChart, log: bool) -> Axis:
    extent = [mark.x for mark in figure.thresholds if can_be_placed(mark.x, log)]
    for stretch in stretches:
        extent += [stretch.y.min(), stretch.y.max()]
    if figure.unit in SECONDS_IN and not log:
        extent.append(0)
    return Axis.around(min(extent, default=1), max(extent, default=1), log, unit=figure.unit)

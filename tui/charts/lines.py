"""Curves. L makes the y axis logarithmic; + and - change the smoothing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array, LineChart, Mark, Series
from tui.charts.canvas import COLOURS, POINTS, Axis, Controls, Drawing, Plot, distinct_labels, legend, nothing
from tui.text.cells import short_paths

_MOST_STRETCHES = 50
_LEGEND = "⠶" + POINTS[1:]  # only one curve can have Braille's finer dots and still be told apart without colour


def smoothed(values: Array, window: int) -> Array:
    """A centred mean, which does not shift a spike in time."""
    return pd.Series(values).rolling(window, center=True, min_periods=1).mean().to_numpy() if window > 1 else values


def extremes(buckets: Array, values: Array) -> Array:
    """The positions of each bucket's lowest and highest value, so that a spike of one point survives."""
    starts = np.flatnonzero(np.r_[True, buckets[1:] != buckets[:-1]])
    sizes = np.diff(np.append(starts, len(values)))
    kept = [np.array([0, len(values) - 1])]
    for reduce in (np.minimum, np.maximum):
        hits = np.flatnonzero(values == np.repeat(reduce.reduceat(values, starts), sizes))
        kept.append(hits[np.searchsorted(hits, starts)])
    return np.unique(np.concatenate(kept))


def _stretches(series: Series, log_x: bool, log_y: bool, window: int) -> Iterator[tuple[Array, Array]]:
    """The drawable points, cut where x goes back: a restart is no line across the chart."""
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    usable = np.isfinite(x) & np.isfinite(y) & ((x > 0) | (not log_x)) & ((y > 0) | (not log_y))
    x, y = x[usable], y[usable]
    cuts = np.flatnonzero(x[1:] < x[:-1]) + 1
    if len(cuts) > _MOST_STRETCHES:
        order = np.argsort(x, kind="stable")
        x, y, cuts = x[order], y[order], cuts[:0]
    for xs, ys in zip(np.split(x, cuts), np.split(y, cuts), strict=True):
        if len(xs):
            yield xs, smoothed(ys, window)


def _within(axis: Axis, values: Array) -> Array:
    """plotext would draw every cell of a line to a point far outside."""
    places: Array = np.clip(np.nan_to_num(axis.place(values)), 0, 1)
    return places


def _first_gap(series: Series) -> list[Mark]:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    gaps = np.flatnonzero(np.isfinite(x) & ~np.isfinite(y))
    return [Mark(x[gaps[0]], f"not finite ({len(gaps):,})")] if len(gaps) else []


@np.errstate(all="ignore")
def draw(figure: LineChart, width: int, height: int, controls: Controls) -> Drawing:
    log_y, window = bool(controls.log % 2), 3 ** max(0, controls.level) if figure.joined else 1
    shown = figure.series[: len(POINTS)]
    curves = [list(_stretches(series, figure.log_x, log_y, window)) for series in shown]
    everything = [stretch for curve in curves for stretch in curve]
    if not everything:
        return nothing("No positive values for a log axis: press L." if log_y else "No finite values.")
    marks = [*figure.marks, *_first_gap(shown[0])]
    reach = [x[end] for x, _ in everything for end in (0, -1)]
    reach += [mark.x for mark in marks if np.isfinite(mark.x) and (mark.x > 0 or not figure.log_x)]
    x_axis = Axis.around(min(reach), max(reach), figure.log_x)
    y_axis = Axis.around(min(y.min() for _, y in everything), max(y.max() for _, y in everything), log_y)

    several = len(shown) > 1
    rows = Plot.rows_left(height, marks, several)
    labelled = sorted({round(row) for row in np.linspace(0, rows - 1, 2 + rows // 5)})
    labels = distinct_labels([y_axis.value(row / (rows - 1)) for row in labelled])
    plot = Plot(width, rows, dict(zip(labelled, labels, strict=True)), x_axis, marks)
    with plot.drawing() as canvas:
        # Backwards, so that the first series lies on top.
        for place, curve in reversed(list(enumerate(curves))):
            dense = sum(len(x) for x, _ in curve) > plot.columns
            marker = "braille" if place == 0 and (figure.joined or dense) else POINTS[place]
            for x, y in curve:
                xs, ys = _within(x_axis, x) * (plot.columns - 1), _within(y_axis, y) * (rows - 1)
                if figure.joined:
                    kept = extremes((xs * 2).astype(int), ys)
                else:
                    kept = np.unique((xs * 2).astype(int) * rows * 4 + (ys * 4).astype(int), return_index=True)[1]
                stroke = canvas.plot if figure.joined else canvas.scatter
                stroke(xs[kept].tolist(), ys[kept].tolist(), marker=marker, color=COLOURS[place])

    names = short_paths(series.label for series in shown)
    key = [legend([names[series.label] for series in shown], _LEGEND, width)] if several else []
    notes = [
        f"by {figure.x_label}",
        "log" * log_y,
        f"mean of {window:,}" * (window > 1),
        f"{len(shown)} of {len(figure.series)} shown" * (len(shown) < len(figure.series)),
    ]
    return Drawing([*plot.lines, *key], " · ".join(filter(None, notes)))

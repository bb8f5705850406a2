"""Histograms. L steps through log counts, log values and both; + and - change the bins."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parsers.core.model.figures import Array, Histogram, OverlaidHistograms
from tui.charts.axes import Axis, brief, can_be_placed
from tui.charts.controls import Controls
from tui.charts.drawing import COLOURS, POINTS, Drawing, legend, nothing
from tui.charts.plot import USUAL_INDENT, Plot, canvas_rows

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_BIN_WIDTHS = (1, 2, 3, 4, 6, 9, 14)  # in cells; + and - step through them
_WIDEST_DEFAULT_BIN = _BIN_WIDTHS.index(4)
_BINS_PER_ROOT = 2.5  # n values get about this many times √n bins
_MARGIN = 0.05
_TOWERING_RATIO = 3  # of the tallest bin to the third tallest
_SHARES_AS_COUNTS = 1000  # log(1 + x) would leave shares below 1 nearly as they are


@dataclass(frozen=True)
class _Sample:
    """The values of a histogram that have a position on its axis."""

    values: Array
    weights: Array | None
    left_out: int

    @classmethod
    def of(cls, figure: Histogram, log_values: bool) -> "_Sample":
        values = np.asarray(figure.values, float)
        usable = np.isfinite(values)
        if log_values:
            usable &= values > 0
        if figure.weights is None:
            left_out = int(np.sum(~usable & ~np.isnan(values)))  # a NaN is an empty cell, and no value
            return cls(values if usable.all() else values[usable], None, left_out)
        weights = np.asarray(figure.weights, float)
        kept = usable & (weights > 0)
        return cls(values[kept], weights[kept], left_out=int(weights[~usable].sum()))

    @property
    def size(self) -> int:
        return len(self.values) if self.weights is None else round(self.weights.sum())

    def counts(self, axis: Axis, bins: int) -> Array:
        bin_of_value = np.clip(axis.position(self.values) * bins, 0, bins - 1).astype(np.intp)
        return np.bincount(bin_of_value, self.weights, bins)

    def summary(self) -> str:
        # NumPy has only one method for weighted values.
        method: Literal["linear", "inverted_cdf"] = "linear" if self.weights is None else "inverted_cdf"
        median, tail = np.percentile(self.values, [50, 99], weights=self.weights, method=method)
        return f"n={self.size:,} p50 {brief(median)} p99 {brief(tail)}"


@np.errstate(all="ignore")
def draw(figure: Histogram, width: int, height: int, controls: Controls) -> Drawing:
    log_values = controls.log_x
    sample = _Sample.of(figure, log_values)
    if not len(sample.values):
        return nothing("No positive values for a log axis: press L." if log_values else "No values.")
    extent = [sample.values.min(), sample.values.max()]
    extent += [mark.x for mark in figure.marks if can_be_placed(mark.x, log_values)]
    axis = Axis.around(min(extent), max(extent), log_values, _MARGIN)
    bins = _bin_count(sample.size, width, controls.level)
    counts = sample.counts(axis, bins)
    log_counts = wants_log_counts(counts) if figure.log_counts is None else figure.log_counts
    if controls.log_y:
        log_counts = not log_counts

    rows = canvas_rows(height, figure.marks)
    plot = Plot(width, rows, {0: "0", rows - 1: brief(counts.max())}, axis, figure.marks)
    _draw_bins(plot, _heights(counts, log_counts))

    notes = [figure.summary or sample.summary(), *_log_notes(log_counts, log_values)]
    if controls.level:
        notes.append(f"{bins} bins")
    if sample.left_out:
        notes.append(f"{sample.left_out:,} off the axis")
    return Drawing(plot.lines, notes)


@np.errstate(all="ignore")
def draw_overlaid(figure: OverlaidHistograms, width: int, height: int, controls: Controls) -> Drawing:
    log_counts, log_values = controls.log_y, controls.log_x
    by_label = {label: _Sample.of(member, log_values) for label, member in figure.members.items()}
    by_label = {label: sample for label, sample in by_label.items() if len(sample.values)}
    samples = list(by_label.values())
    if not samples:
        return nothing("No values.")
    low = min(sample.values.min() for sample in samples)
    high = max(sample.values.max() for sample in samples)
    axis = Axis.around(low, high, log_values, _MARGIN)
    bins = _bin_count(min(sample.size for sample in samples), width, controls.level)
    shares = np.array([sample.counts(axis, bins) / sample.size for sample in samples])

    rows = canvas_rows(height, has_legend=True)
    plot = Plot(width, rows, {0: "0", rows - 1: f"{shares.max():.0%}"}, axis)
    _draw_interleaved(plot, _heights(shares * _SHARES_AS_COUNTS, log_counts))

    labels = [f"{label} {sample.summary()}" for label, sample in by_label.items()]
    return Drawing([*plot.lines, legend(labels, POINTS, width)], _log_notes(log_counts, log_values))


def wants_log_counts(counts: Array) -> bool:
    """Whether one or two bins tower over the rest."""
    if len(counts) < 3:
        return False
    third_tallest = np.sort(counts)[-3]
    return bool(counts.max() >= _TOWERING_RATIO * third_tallest)


def _bin_count(size: int, width: int, level: int) -> int:
    """The number of bins for so many values, with each bin a whole number of cells wide."""
    columns = width - USUAL_INDENT
    possible_counts = columns / np.array(_BIN_WIDTHS)
    nearest = int(np.argmin(np.abs(possible_counts - _BINS_PER_ROOT * np.sqrt(size))))
    default = min(nearest, _WIDEST_DEFAULT_BIN)
    chosen = int(np.clip(default - level, 0, len(_BIN_WIDTHS) - 1))
    return max(2, columns // _BIN_WIDTHS[chosen])


def _heights(counts: Array, log: bool) -> Array:
    """Each bin's height, as a share of the tallest."""
    heights: Array = np.log1p(counts) if log else counts
    return heights / float(heights.max())


def _per_column(per_bin: Array, columns: int) -> Array:
    result: Array = per_bin[np.arange(columns) * len(per_bin) // columns]
    return result


def _draw_bins(plot: Plot, heights: Array) -> None:
    eighths_per_bin = np.ceil(heights * plot.rows * 8).astype(int)  # rounding up keeps a single outlier visible
    xs, ys, glyphs = [], [], []
    for x, eighths in enumerate(_per_column(eighths_per_bin, plot.columns)):
        for y in range(math.ceil(eighths / 8)):
            xs.append(x)
            ys.append(y)
            glyphs.append(_EIGHTHS[min(8, eighths - 8 * y)])
    with plot.canvas() as canvas:
        canvas.scatter(xs, ys, marker=glyphs, color=COLOURS[0])


def _draw_interleaved(plot: Plot, heights: Array) -> None:
    """The histograms take turns at the columns, so that none hides another."""
    with plot.canvas() as canvas:
        for member, per_bin in enumerate(heights):
            tops = _per_column(per_bin, plot.columns) * (plot.rows - 1)
            xs = [x for x in range(member, plot.columns, len(heights)) if tops[x] > 0]
            canvas.scatter(xs, tops[xs].tolist(), marker=POINTS[member], color=COLOURS[member], fillx=True)


def _log_notes(log_counts: bool, log_values: bool) -> list[str]:
    notes = []
    if log_counts:
        notes.append("log counts")
    if log_values:
        notes.append("log axis")
    return notes

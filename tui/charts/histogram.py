"""Histograms. L steps through log counts, log values and both; + and - change the bins."""

from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array, Histogram, OverlaidHistograms
from tui.charts.canvas import COLOURS, POINTS, Axis, Controls, Drawing, Plot, brief, legend, nothing

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_BIN_WIDTHS = (1, 2, 3, 4, 6, 9, 14)  # in cells
_MARGIN = 0.05


@dataclass(frozen=True)
class _Sample:
    values: Array
    weights: Array | None
    left_out: int

    @classmethod
    def of(cls, figure: Histogram, positive: bool) -> "_Sample":
        values = np.asarray(figure.values, float)
        weights = None if figure.weights is None else np.asarray(figure.weights, float)
        usable = np.isfinite(values) & ((values > 0) | (not positive))
        if weights is None:
            return cls(values if usable.all() else values[usable], None, int(np.sum(~usable & ~np.isnan(values))))
        kept = usable & (weights > 0)
        return cls(values[kept], weights[kept], int(weights[~usable].sum()))

    @property
    def size(self) -> int:
        return len(self.values) if self.weights is None else round(self.weights.sum())

    def counts(self, axis: Axis, bins: int) -> Array:
        places = np.clip(axis.place(self.values) * bins, 0, bins - 1).astype(np.intp)
        return np.bincount(places, self.weights, bins)

    def summary(self) -> str:
        method = "linear" if self.weights is None else "inverted_cdf"
        median, tail = np.percentile(self.values, [50, 99], weights=self.weights, method=method)  # type: ignore[call-overload]
        return f"n={self.size:,} p50 {brief(median)} p99 {brief(tail)}"


def wants_log_counts(counts: Array) -> bool:
    """Where one or two bins tower over the rest."""
    return len(counts) >= 3 and bool(counts.max() >= 3 * np.sort(counts)[-3])


def _bins(size: int, columns: int, level: int) -> int:
    usual = int(np.argmin(np.abs(columns / np.array(_BIN_WIDTHS) - 2.5 * np.sqrt(size))))
    return max(2, columns // _BIN_WIDTHS[int(np.clip(min(usual, 3) - level, 0, len(_BIN_WIDTHS) - 1))])


def _stretched(per_bin: Array, columns: int) -> Array:
    result: Array = per_bin[np.arange(columns) * len(per_bin) // columns]
    return result


def _scaled(counts: Array, log: bool) -> Array:
    heights: Array = np.log1p(counts) if log else counts
    return heights / float(heights.max())


@np.errstate(all="ignore")
def draw(figure: Histogram, width: int, height: int, controls: Controls) -> Drawing:
    log_values = controls.log % 4 >= 2
    sample = _Sample.of(figure, log_values)
    if not len(sample.values):
        return nothing("No positive values for a log axis: press L." if log_values else "No values.")
    marked = [mark.x for mark in figure.marks if np.isfinite(mark.x) and (mark.x > 0 or not log_values)]
    axis = Axis.around(min([sample.values.min(), *marked]), max([sample.values.max(), *marked]), log_values, _MARGIN)
    bins = _bins(sample.size, width - 6, controls.level)
    counts = sample.counts(axis, bins)
    by_default = wants_log_counts(counts) if figure.log_counts is None else figure.log_counts
    log_counts = by_default != bool(controls.log % 2)

    rows = Plot.rows_left(height, figure.marks)
    plot = Plot(width, rows, {0: "0", rows - 1: brief(counts.max())}, axis, figure.marks)
    # Rounding up keeps a single outlier visible.
    eighths = _stretched(np.ceil(_scaled(counts, log_counts) * rows * 8).astype(int), plot.columns)
    cells = [(x, y, _EIGHTHS[min(8, top - 8 * y)]) for x, top in enumerate(eighths) for y in range(-(-top // 8))]
    with plot.drawing() as canvas:
        xs, ys, glyphs = map(list, zip(*cells, strict=True))
        canvas.scatter(xs, ys, marker=glyphs, color=COLOURS[0])

    notes = [
        figure.summary or sample.summary(),
        "log counts" * log_counts,
        "log axis" * log_values,
        f"{bins} bins" * bool(controls.level),
        f"{sample.left_out:,} off the axis" * bool(sample.left_out),
    ]
    return Drawing(plot.lines, " · ".join(filter(None, notes)))


@np.errstate(all="ignore")
def draw_overlaid(figure: OverlaidHistograms, width: int, height: int, controls: Controls) -> Drawing:
    log_counts, log_values = bool(controls.log % 2), controls.log % 4 >= 2
    samples = {label: _Sample.of(member, log_values) for label, member in figure.members.items()}
    samples = {label: sample for label, sample in samples.items() if len(sample.values)}
    if not samples:
        return nothing("No values.")
    low, high = min(s.values.min() for s in samples.values()), max(s.values.max() for s in samples.values())
    axis = Axis.around(low, high, log_values, _MARGIN)
    bins = _bins(min(sample.size for sample in samples.values()), width - 6, controls.level)
    shares = np.array([sample.counts(axis, bins) / sample.size for sample in samples.values()])
    rows = Plot.rows_left(height, (), has_legend=True)
    plot = Plot(width, rows, {0: "0", rows - 1: f"{shares.max():.0%}"}, axis, ())
    with plot.drawing() as canvas:
        for place, per_bin in enumerate(_scaled(shares * 1000, log_counts)):
            tops = _stretched(per_bin, plot.columns) * (rows - 1)
            # Each takes every other column, so that neither hides the other.
            xs = [x for x in range(place, plot.columns, len(samples)) if tops[x] > 0]
            canvas.scatter(xs, tops[xs].tolist(), marker=POINTS[place], color=COLOURS[place], fillx=True)
    labels = [f"{label} {sample.summary()}" for label, sample in samples.items()]
    notes = " · ".join(filter(None, ("log counts" * log_counts, "log axis" * log_values)))
    return Drawing([*plot.lines, legend(labels, POINTS, width)], notes)

"""The values of a histogram, its axis and its counts. The terminal and the report both draw from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from parsers.core.model.figures import Array, Histogram
from parsers.core.quantities import SECONDS_IN
from tui.charts.axes import Axis, brief, can_be_placed

BINS_PER_ROOT = 2.5  # n values get about this many times √n bins
_MARGIN = 0.03
_TOWERING_RATIO = 3  # of the tallest bin to the third tallest
_HEAVY_TAIL = 20  # the largest value over the median, from which the axis is logarithmic


@dataclass(frozen=True)
class Sample:
    """The values of a histogram that have a position on its axis."""

    values: Array
    weights: Array | None
    left_out: int

    @classmethod
    def of(cls, figure: Histogram, log_values: bool) -> "Sample":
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

    @property
    def notes(self) -> list[str]:
        return [f"{self.left_out:,} off the axis"] if self.left_out else []

    def counts(self, axis: Axis, bins: int, only_in_view: bool = False) -> Array:
        positions = np.nan_to_num(axis.position(self.values))
        weights = self.weights
        if only_in_view:
            weights = ((positions >= 0) & (positions <= 1)) * (1 if weights is None else weights)
        return np.bincount(np.clip(positions * bins, 0, bins - 1).astype(np.intp), weights, bins)

    def summary(self, unit: str) -> str:
        # NumPy has only one method for weighted values.
        method: Literal["linear", "inverted_cdf"] = "linear" if self.weights is None else "inverted_cdf"
        median, tail = np.percentile(self.values, [50, 99], weights=self.weights, method=method)
        return f"n {self.size:,} · p50 {brief(median, unit)} · p99 {brief(tail, unit)}"


def has_heavy_tail(figure: Histogram) -> bool:
    if figure.weights is not None:
        return False
    values = Sample.of(figure, log_values=False).values
    return bool(len(values) and values.min() > 0 and values.max() / _HEAVY_TAIL > np.median(values))


def axis_for(figure: Histogram, samples: Sequence[Sample], log: bool) -> Axis:
    """An axis that holds the samples and the marks. One of durations starts at 0."""
    extent = [mark.x for mark in figure.marks if can_be_placed(mark.x, log)]
    for sample in samples:
        extent += [sample.values.min(), sample.values.max()]
    if figure.unit in SECONDS_IN and not log and min(extent) >= 0:
        return Axis.around(0, max(extent) * (1 + _MARGIN), unit=figure.unit)
    return Axis.around(min(extent), max(extent), log, _MARGIN, figure.unit)


def wants_log_counts(counts: Array) -> bool:
    """Whether one or two bins tower over the rest."""
    if len(counts) < 3:
        return False
    third_tallest = np.sort(counts)[-3]
    return bool(counts.max() >= _TOWERING_RATIO * third_tallest)


def log_notes(log_counts: bool, log_values: bool) -> list[str]:
    notes = []
    if log_counts:
        notes.append("log counts")
    if log_values:
        notes.append("log axis")
    return notes


def count_axis(most: float, log: bool, unit: str = "") -> Axis:
    """From 0 or, if it is logarithmic, from below a count of 1."""
    axis = Axis.around(0.5, max(1, most), log=True) if log else Axis.around(0, most or 1, unit=unit)
    return replace(axis, whole_numbers=not unit)

"""Several figures as one: those of two runs, those of marked rows, and the difference of curves."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from parsers.core.model.figures import (
    Array,
    Bars,
    Figure,
    Heatmap,
    Histogram,
    LineChart,
    Mark,
    OverlaidHistograms,
    Panels,
    Series,
)
from parsers.core.quantities import number
from parsers.core.words import short_paths

T = TypeVar("T")

_LEAST_SHARE_OF_THE_AXIS = 0.1  # a curve of another metric that takes less would look flat
_FEWEST_POINTS_TO_SKIP_ONE = 8  # the first, which would set the scale


def overlaid(figures: Mapping[str, Figure]) -> Figure:
    """The figures on one scale, each under its name. Those that cannot share one stand side by side."""
    curves = _if_all_are(LineChart, figures)
    if len({chart.x_label for chart in curves.values()}) == 1:
        return _overlaid_curves(curves)
    if histograms := _if_all_are(Histogram, figures):
        return OverlaidHistograms(_shared_title(figures), histograms)
    if heatmaps := _if_all_are(Heatmap, figures):
        return _on_one_scale(heatmaps)
    if bars := _if_all_are(Bars, figures):
        return _interleaved(bars)
    return _side_by_side(figures)


def _if_all_are(sort: type[T], figures: Mapping[str, Figure]) -> dict[str, T]:
    of_sort: dict[str, T] = {name: figure for name, figure in figures.items() if isinstance(figure, sort)}
    return of_sort if len(of_sort) == len(figures) else {}


def _side_by_side(figures: Mapping[str, Figure]) -> Panels:
    return Panels(_shared_title(figures), [replace(figure, title=name) for name, figure in figures.items()])


def _shared_title(figures: Mapping[str, Figure]) -> str:
    """The parts that all titles have."""
    first, *others = (figure.title.split(" · ") for figure in figures.values())
    return " · ".join(part for part in first if all(part in other for other in others)) or "overlaid"


def _overlaid_curves(charts: Mapping[str, LineChart]) -> LineChart:
    first = next(iter(charts.values()))
    series = [replace(chart.series[0], label=name) for name, chart in charts.items() if chart.series]
    marks = list(dict.fromkeys(mark for chart in charts.values() for mark in chart.marks))
    together = replace(first, title=_shared_title(charts), series=series, marks=marks, highlights=None)
    if len({chart.title for chart in charts.values()}) == 1:
        return together
    title = "each on its own scale"
    if first.has_warm_up and min(len(each.x) for each in series) > _FEWEST_POINTS_TO_SKIP_ONE:
        title += ", without its first point"
        series = [replace(each, x=each.x[1:], y=each.y[1:]) for each in series]
    ranges = np.array([_range_of(each.y) for each in series])
    whole_range = ranges[:, 1].max() - ranges[:, 0].min()
    if (np.diff(ranges) >= _LEAST_SHARE_OF_THE_AXIS * whole_range).all():
        return replace(together, unit="", thresholds=())
    scaled = [
        replace(each, label=f"{each.label} {number(low, 3)} to {number(high, 3)}", y=(each.y - low) / (high - low or 1))
        for each, (low, high) in zip(series, ranges, strict=True)
    ]
    return replace(together, title=title, series=scaled, unit="", thresholds=(), has_warm_up=False)


def _range_of(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0, 0)


def _on_one_scale(heatmaps: Mapping[str, Heatmap]) -> Figure:
    ranges = np.array([_range_of(heatmap.values) for heatmap in heatmaps.values()])
    limits = (ranges[:, 0].min(), ranges[:, 1].max())
    return _side_by_side({name: replace(heatmap, limits=limits) for name, heatmap in heatmaps.items()})


def _interleaved(charts: Mapping[str, Bars]) -> Figure:
    """For each label, a bar from each chart."""
    first = next(iter(charts.values()))
    if any(chart.parts.keys() != first.parts.keys() for chart in charts.values()):
        return _side_by_side(charts)
    bars_of_label: dict[str, list[tuple[str, int]]] = {}
    for name, chart in charts.items():
        for position, label in enumerate(chart.labels):
            bars_of_label.setdefault(label, []).append((name, position))
    places = [place for of_label in bars_of_label.values() for place in of_label]
    labels = [f"{charts[name].labels[position]} {name}" for name, position in places]
    parts = {part: np.array([charts[name].parts[part][position] for name, position in places]) for part in first.parts}
    cursor = next((bar for bar, (name, position) in enumerate(places) if charts[name].cursor == position), None)
    return replace(first, title=_shared_title(charts), labels=labels, parts=parts, cursor=cursor, flags=None)


def difference(chart: LineChart) -> LineChart | None:
    """Each further curve less the first, where both have values. None if there is no such place."""
    if len(chart.series) < 2 or not chart.joined:
        return None
    base, *others = chart.series
    between = []
    for other in others:
        x, y = differences(base, other)
        if len(x) > 1:
            between.append(replace(other, x=x, y=y))
    if not between:
        return None
    names = short_paths(series.label for series in chart.series)
    minuend = names[between[0].label] if len(between) == 1 else "each"
    title = f"{chart.title} · {minuend} − {names[base.label]}"
    return replace(chart, title=title, series=between, thresholds=[Mark(0, "equal")], highlights=None)


@np.errstate(all="ignore")
def differences(base: Series, other: Series) -> tuple[Array, Array]:
    """The other curve's x within the base's range, and by how much it lies above the base there."""
    base_x, base_y = _last_at_each_x(base)
    x, y = _last_at_each_x(other)
    if not len(base_x):
        return base_x, base_y
    shared = (x >= base_x[0]) & (x <= base_x[-1])
    return x[shared], y[shared] - np.interp(x[shared], base_x, base_y)


def _last_at_each_x(series: Series) -> tuple[Array, Array]:
    """The finite points in order of x. After a restart, a step's last value is the one that counts."""
    x, y = np.asarray(series.x, float)[::-1], np.asarray(series.y, float)[::-1]
    finite = np.isfinite(x) & np.isfinite(y)
    distinct, positions = np.unique(x[finite], return_index=True)
    return distinct, y[finite][positions]
